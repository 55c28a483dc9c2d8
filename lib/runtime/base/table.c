

#include <ibid/hash.h>
#include <ibid/table.h>
#include <stdlib.h>

/* Mixed again, since the last letters of a name reach only the high bits of its hash. */
static struct ibid_table_link **bucket(const struct ibid_table *table, uint64_t hash)
{
    return &table->buckets[ibid_hash_step(0, hash ^ hash >> 24) & (table->bucket_count - 1)];
}

static void push(struct ibid_table *table, struct ibid_table_link *link)
{
    link->next = *bucket(table, link->hash);
    *bucket(table, link->hash) = link;
}

static void grow(struct ibid_table *table)
{
    const struct ibid_table old = *table;

    table->bucket_count = old.bucket_count ? 2 * old.bucket_count : 8;
    table->buckets = ibid_alloc(table->bucket_count * sizeof(struct ibid_table_link *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct ibid_table_link *link = old.buckets[i], *next; link; link = next) {
            next = link->next;
            push(table, link);
        }
    }
    free(old.buckets);
}

void ibid_table_add(struct ibid_table *table, struct ibid_table_link *link, uint64_t hash)
{
    if (table->count++ >= table->bucket_count)
        grow(table);
    link->hash = hash;
    push(table, link);
}

void ibid_table_remove(struct ibid_table *table, struct ibid_table_link *link)
{
    struct ibid_table_link **place = bucket(table, link->hash);

    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    table->count--;
}

static struct ibid_table_link *seek(struct ibid_table_link *link, uint64_t hash)
{
    while (link && link->hash != hash)
        link = link->next;
    return link;
}

struct ibid_table_link *ibid_table_first(const struct ibid_table *table, uint64_t hash)
{
    return table->count ? seek(*bucket(table, hash), hash) : NULL;
}

struct ibid_table_link *ibid_table_next(const struct ibid_table_link *link)
{
    return seek(link->next, link->hash);
}

void ibid_table_free(struct ibid_table *table)
{
    free(table->buckets);
    *table = (struct ibid_table){0};
}
