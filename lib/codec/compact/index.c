#include "codec/compact/index.h"

#include <stdlib.h>

/* How many tokens of other hashes are stepped over in a bucket. */
enum { MOST_STRANGERS = 8 };

static void build(struct token_index *index, const struct pass *pass)
{
    const size_t count = pass->base.count;

    index->mask = (UINT32_C(1) << bit_length(count)) - 1;
    index->hashes = ibid_resize(NULL, count, sizeof(uint32_t));
    index->tokens = ibid_resize(NULL, count, sizeof(uint32_t));
    index->starts = ibid_alloc(((size_t)index->mask + 2) * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        index->hashes[i] = index->hash(pass, i);
        index->starts[index->hashes[i] & index->mask] += index->hashes[i] != 0;
    }
    for (size_t bucket = 1; bucket <= (size_t)index->mask + 1; bucket++)
        index->starts[bucket] += index->starts[bucket - 1];
    for (size_t i = count; i-- > 0;)
        if (index->hashes[i])
            index->tokens[--index->starts[index->hashes[i] & index->mask]] = (uint32_t)i;
}

size_t token_index_find(struct token_index *index, const struct pass *pass, size_t like, size_t place,
                        size_t found[2])
{
    const uint32_t hash = index->hash(pass, like);
    size_t count = 0;

    if (!hash)
        return 0;
    if (!index->hashes)
        build(index, pass);
    const size_t first = index->starts[hash & index->mask];
    const size_t end = index->starts[(hash & index->mask) + 1];
    size_t low = first;
    for (size_t high = end; low < high;) {
        const size_t middle = (low + high) / 2;
        if (index->tokens[middle] < place)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < end && i < low + MOST_STRANGERS && count == 0; i++)
        if (index->hashes[index->tokens[i]] == hash)
            found[count++] = index->tokens[i];
    for (size_t i = low, after = count; i > first && i + MOST_STRANGERS > low && count == after; i--)
        if (index->hashes[index->tokens[i - 1]] == hash)
            found[count++] = index->tokens[i - 1];
    return count;
}

void token_index_free(struct token_index *index)
{
    free(index->hashes);
    free(index->starts);
    free(index->tokens);
}
