/* A hash table whose links live inside its items. It owns no item and knows only hashes, so the caller
 * compares keys. A zeroed table is empty and ready. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <ibid/memory.h>

struct table_link {
    struct table_link *next;
    uint64_t hash;
};

struct table {
    struct table_link **buckets;
    size_t bucket_count;
    size_t count;
};

/* Visits each item that was added with `hash`. The body must not change the table. */
#define TABLE_EACH(item, table, hash, type, member)                                                          \
    for (type *item = table_item_(table_first(table, hash), offsetof(type, member)); item;                   \
         item = table_item_(table_next(&item->member), offsetof(type, member)))

static inline void *table_item_(struct table_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

void table_add(struct table *table, struct table_link *link, uint64_t hash);
/* `link` must be in the table. */
void table_remove(struct table *table, struct table_link *link);
struct table_link *table_first(const struct table *table, uint64_t hash);
struct table_link *table_next(const struct table_link *link);
void table_free(struct table *table);

#endif
