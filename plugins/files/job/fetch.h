/* Gets blobs from a peer, in batches with several on their way at once. Replies are read as they come, so a
 * cut loses only what was unfinished. */
#ifndef FILES_JOB_FETCH_H
#define FILES_JOB_FETCH_H

#include "job.h"

/* Something to fetch. */
struct want {
    uint8_t id[SHORT_ID_SIZE];
    size_t size; /* or a guess at it */
};

struct fetch {
    struct job *job;
    const char *peer;
    struct space *space;
    uint64_t rate; /* bytes a second to stay under, or 0 */
    const char *activity;
    /* Gets each blob that the peer has, with its digest already matched to the id. False stops the fetch. */
    bool (*take)(struct fetch *fetch, struct ibid_span blob, struct ibid_error *error);
    uint64_t bytes; /* of replies */
    size_t taken;
    size_t absent; /* blobs that the peer did not give */
};

void add_want(struct ibid_buffer *wants, const void *id, size_t size);

/* Frees `wants`. */
bool fetch_wanted(struct fetch *fetch, struct ibid_buffer *wants, struct ibid_error *error);

#endif
