#include "runtime/base/arena.h"

#include <stdlib.h>

void *arena_keep(struct arena *arena, void *block)
{
    ibid_buffer_add(&arena->blocks, ibid_span(&block, sizeof block));
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return arena_keep(arena, ibid_alloc(size));
}

void arena_free(struct arena *arena)
{
    void **blocks = (void **)arena->blocks.data;

    for (size_t i = 0; i < arena->blocks.size / sizeof *blocks; i++)
        free(blocks[i]);
    ibid_buffer_free(&arena->blocks);
}
