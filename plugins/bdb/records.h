/* A store's records, and the total of their sizes, as they lie in the B-tree. */
#ifndef BDB_RECORDS_H
#define BDB_RECORDS_H

#include "database.h"

#include <ibid/store.h>

/* A status beside Berkeley DB's: the changes would grow the total past `max_size`. */
enum { RECORDS_FULL = -1 };

/* Readies a new, empty tree. */
int records_create(const struct database *database);

/* These keep the contract in <ibid/store.h>. */
int records_apply(const struct database *database, const struct ibid_change *changes, size_t count,
                  bool durable, uint64_t max_size);
int records_scan(const struct database *database, struct ibid_span from, ibid_store_visitor *visit,
                 void *context);
int records_get(const struct database *database, struct ibid_span key, struct ibid_buffer *value);

/* The bytes of keys and values that the tree holds, and would hold after the changes. The second is exact
 * unless they name a key twice. */
struct totals {
    uint64_t before, after;
};
int records_measure(const struct database *database, const struct ibid_change *changes, size_t count,
                    struct totals *totals);

#endif
