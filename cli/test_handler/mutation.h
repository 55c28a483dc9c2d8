/* Damaged copies of a sample body, the same on every machine. */
#ifndef CLI_TEST_HANDLER_MUTATION_H
#define CLI_TEST_HANDLER_MUTATION_H

#include <ibid/buffer.h>

/* The most that a mutation adds to its sample. */
enum { MUTATION_GROWTH = 64 << 10 };

/* Puts mutation `number` in place of what `out` holds. Number 0 is the sample itself. Neither is empty. */
void mutation_make(struct ibid_span sample, uint64_t seed, uint64_t number, struct ibid_buffer *out);

#endif
