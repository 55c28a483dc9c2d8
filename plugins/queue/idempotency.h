/* The Idempotency-Key of a queued write. Either end can work it out, so it need not cross the link. */
#ifndef QUEUE_IDEMPOTENCY_H
#define QUEUE_IDEMPOTENCY_H

#include <ibid/head.h>

/* Adds the key of that write to a request's headers, unless they have one. The series cannot be read from it.
 */
void idempotency_key_add(struct ibid_buffer *headers, uint64_t series, uint64_t number);

#endif
