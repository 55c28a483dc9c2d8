/* Has a peer take one of this node's folders. For a job. */
#ifndef FILES_JOB_PUSH_H
#define FILES_JOB_PUSH_H

#include "publish.h"

/* Publishes, with the peer among the readers, and offers the folder. Succeeds only once the peer has said
 * that it holds all of it durably, as published here or later. `rate` is for the peer to keep to. */
bool push(struct job *job, const char *peer, struct publication *publication, uint64_t rate,
          struct ibid_error *error);

#endif
