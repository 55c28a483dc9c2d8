#include "repo/cache.h"

#include <stdlib.h>

enum { MOST_BYTES = 48 << 20, LEAST_CHARGE = MOST_BYTES / (4 * CACHE_BUCKETS) };

struct cached {
    struct ibid_list by_age;
    struct cached *next;
    int64_t rid;
    size_t size;
    char bytes[];
};

void cache_init(struct cache *cache)
{
    memset(cache, 0, sizeof *cache);
    ibid_list_init(&cache->by_age);
}

static struct cached **place_of(struct cache *cache, int64_t rid)
{
    struct cached **place = &cache->buckets[(uint64_t)rid % CACHE_BUCKETS];

    while (*place && (*place)->rid != rid)
        place = &(*place)->next;
    return place;
}

static void shrink_to(struct cache *cache, size_t size)
{
    IBID_LIST_EACH (oldest, &cache->by_age, struct cached, by_age) {
        if (cache->size <= size)
            return;
        *place_of(cache, oldest->rid) = oldest->next;
        ibid_list_remove(&oldest->by_age);
        cache->size -= LEAST_CHARGE + oldest->size;
        free(oldest);
    }
}

void cache_clear(struct cache *cache)
{
    shrink_to(cache, 0);
}

bool cache_find(struct cache *cache, int64_t rid, struct ibid_span *content)
{
    struct cached *cached = *place_of(cache, rid);

    if (!cached)
        return false;
    ibid_list_remove(&cached->by_age);
    ibid_list_append(&cache->by_age, &cached->by_age);
    *content = ibid_span(cached->bytes, cached->size);
    return true;
}

/* The newest stays whatever its size, since the next artifact is likely to be a delta on it. */
void cache_add(struct cache *cache, int64_t rid, struct ibid_span content)
{
    shrink_to(cache, content.size < MOST_BYTES ? MOST_BYTES - content.size : 0);
    struct cached *cached = ibid_resize(NULL, 1, sizeof *cached + content.size);

    *cached = (struct cached){.rid = rid, .size = content.size};
    if (content.size)
        memcpy(cached->bytes, content.data, content.size);
    *place_of(cache, rid) = cached;
    ibid_list_append(&cache->by_age, &cached->by_age);
    cache->size += LEAST_CHARGE + content.size;
}
