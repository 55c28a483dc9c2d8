#include "base/table.h"

#include "base/hash.h"

#include <stdlib.h>

/* Stirred again, since the last letters of a name reach only the high bits of its hash. */
static struct table_link **bucket(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash_step(0, hash ^ hash >> 24) & (table->bucket_count - 1)];
}

static void push(struct table *table, struct table_link *link)
{
    link->next = *bucket(table, link->hash);
    *bucket(table, link->hash) = link;
}

static void grow(struct table *table)
{
    const struct table old = *table;

    table->bucket_count = old.bucket_count ? 2 * old.bucket_count : 8;
    table->buckets = ibid_alloc(table->bucket_count * sizeof(struct table_link *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct table_link *link = old.buckets[i], *next; link; link = next) {
            next = link->next;
            push(table, link);
        }
    }
    free(old.buckets);
}

void table_add(struct table *table, struct table_link *link, uint64_t hash)
{
    if (table->count++ >= table->bucket_count)
        grow(table);
    link->hash = hash;
    push(table, link);
}

void table_remove(struct table *table, struct table_link *link)
{
    struct table_link **place = bucket(table, link->hash);

    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    table->count--;
}

static struct table_link *seek(struct table_link *link, uint64_t hash)
{
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

struct table_link *table_first(const struct table *table, uint64_t hash)
{
    return table->count ? seek(*bucket(table, hash), hash) : NULL;
}

struct table_link *table_next(const struct table_link *link)
{
    return seek(link->next, link->hash);
}

void table_free(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}
