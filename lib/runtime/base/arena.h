/* Allocations that are freed together. A zeroed arena is ready. */
#ifndef RUNTIME_BASE_ARENA_H
#define RUNTIME_BASE_ARENA_H

#include <ibid/buffer.h>

struct arena {
    struct ibid_buffer blocks; /* their addresses */
};

/* Takes over a block from malloc, and returns it. */
void *arena_keep(struct arena *arena, void *block) __attribute__((returns_nonnull));

/* Zero-filled. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));

void arena_free(struct arena *arena);

#endif
