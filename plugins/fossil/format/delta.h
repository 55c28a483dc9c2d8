/* Fossil's deltas: a target's size, copies from a source and literal insertions, and a checksum. */
#ifndef FOSSIL_FORMAT_DELTA_H
#define FOSSIL_FORMAT_DELTA_H

#include <ibid/buffer.h>

/* Both add to `out`, in which no argument may lie. */
void delta_create(struct ibid_span source, struct ibid_span target, struct ibid_buffer *out);

/* False if the delta is malformed, reaches outside the source or would make more than MAX_CONTENT_SIZE. As in
 * Fossil itself the checksum is not compared: the caller checks the target's hash. */
bool delta_apply(struct ibid_span source, struct ibid_span delta, struct ibid_buffer *out);

#endif
