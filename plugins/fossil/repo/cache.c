#include "repo/cache.h"

#include <stdlib.h>

enum { MOST_BYTES = 48 << 20, MOST_ARTIFACTS = 16384, LEAST_CHARGE = MOST_BYTES / MOST_ARTIFACTS };

struct cached {
    struct ibid_list by_age;
    struct ibid_table_link by_rid; /* its hash is the rid itself */
    size_t size;
    char bytes[];
};

void cache_init(struct cache *cache)
{
    memset(cache, 0, sizeof *cache);
    ibid_list_init(&cache->by_age);
}

static void shrink_to(struct cache *cache, size_t size)
{
    IBID_LIST_EACH (oldest, &cache->by_age, struct cached, by_age) {
        if (cache->size <= size)
            return;
        ibid_table_remove(&cache->by_rid, &oldest->by_rid);
        ibid_list_remove(&oldest->by_age);
        cache->size -= LEAST_CHARGE + oldest->size;
        free(oldest);
    }
}

void cache_clear(struct cache *cache)
{
    shrink_to(cache, 0);
    ibid_table_free(&cache->by_rid);
}

bool cache_find(struct cache *cache, int64_t rid, struct ibid_span *content)
{
    IBID_TABLE_EACH (cached, &cache->by_rid, (uint64_t)rid, struct cached, by_rid) {
        ibid_list_append(&cache->by_age, &cached->by_age);
        *content = ibid_span(cached->bytes, cached->size);
        return true;
    }
    return false;
}

/* The newest stays whatever its size, since the next artifact is likely to be a delta on it. */
void cache_add(struct cache *cache, int64_t rid, struct ibid_span content)
{
    shrink_to(cache, content.size < MOST_BYTES ? MOST_BYTES - content.size : 0);
    struct cached *cached = ibid_resize(NULL, 1, sizeof *cached + content.size);

    *cached = (struct cached){.size = content.size};
    if (content.size)
        memcpy(cached->bytes, content.data, content.size);
    ibid_table_add(&cache->by_rid, &cached->by_rid, (uint64_t)rid);
    ibid_list_append(&cache->by_age, &cached->by_age);
    cache->size += LEAST_CHARGE + content.size;
}
