/* Max-Forwards, with which a TRACE or an OPTIONS asks a proxy on its way to answer it. */
#ifndef HTTP_MAX_FORWARDS_H
#define HTTP_MAX_FORWARDS_H

#include <ibid/port.h>

/* False unless the request has a Max-Forwards that counts. */
bool max_forwards_left(const struct ibid_head *request, uint64_t *left);

/* Copies `headers` to `out`, with Max-Forwards set to `left`. */
void max_forwards_write(struct ibid_buffer *out, struct ibid_span headers, uint64_t left);

/* Joins `asker` to a port that answers for the node itself. The request follows. */
void max_forwards_answer(struct ibid_loop *loop, struct ibid_port *asker);

#endif
