/* The artifacts that were read last, so that a chain of deltas is not applied from its start each time. */
#ifndef FOSSIL_REPO_CACHE_H
#define FOSSIL_REPO_CACHE_H

#include <ibid/list.h>
#include <ibid/table.h>

struct cache {
    struct ibid_list by_age;
    size_t size;
    struct ibid_table by_rid;
};

void cache_init(struct cache *cache);
void cache_clear(struct cache *cache);

/* The content lasts until the next cache_add. */
bool cache_find(struct cache *cache, int64_t rid, struct ibid_span *content);

/* Copies the content. `rid` must not be there already. */
void cache_add(struct cache *cache, int64_t rid, struct ibid_span content);

#endif
