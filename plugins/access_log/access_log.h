/* A request's line in the access log. Every call accepts NULL, which is a request that is not logged. */
#ifndef ACCESS_LOG_ACCESS_LOG_H
#define ACCESS_LOG_ACCESS_LOG_H

#include <ibid/port.h>

/* NULL for one that a neighbour's node makes of its own accord. `from` is NULL for a local client. */
struct access *access_begin(const struct ibid_loop *loop, const struct ibid_head *request, const char *from);

void access_note_reply(struct access *access, const struct ibid_head *reply);
void access_note_data(struct access *access, struct ibid_span data);

/* Writes the line, and frees it. */
void access_end(struct access *access, const struct ibid_fault *fault);

#endif
