/* Extension tables in a repository. What syncs is a table of each row's last version, tombstones included.
 * Table NAME's live rows are also kept in `fx_NAME`, for SQL to read. `fossil rebuild` spares all of `fx_*`.
 */
#ifndef FOSSIL_REPO_TABLE_STORE_H
#define FOSSIL_REPO_TABLE_STORE_H

#include "repo/table_row.h"

/* The names have the format's version. */
#define TABLES "fx_ibid_tables_1"
#define ROW_VERSIONS "fx_ibid_rows_1"

enum { MAX_TABLES = 256 };

/* False if there is none, which leaves the name empty. */
bool table_load(struct db *db, struct ibid_span name, struct table *table);

/* Replaces `table` with the next by name. Start from a zeroed one. */
bool table_next(struct db *db, struct table *table);

/* Makes the table, or adds the columns that it lacks. A refusal sets `error` and changes nothing. */
bool table_define(struct db *db, const struct table *offered, struct ibid_error *error);

/* Replaces whatever version there was. */
void table_store(struct db *db, const struct table *table, const struct row *row);

/* The versions whose key hashes begin with `prefix` and sort after `after`. Either may be empty. */
struct range {
    const char *table;
    const char *prefix;
    const char *after;
};

struct version {
    struct hash key;
    struct stamp stamp;
    bool is_deleted;
    struct ibid_span json; /* lasts as a query's bytes do */
};

/* In the order of their keys. The first leaves out the JSON. */
struct query range_stamps(struct db *db, struct range range);
struct query range_versions(struct db *db, struct range range);
bool version_next(struct query *query, struct version *version);

/* False if the row has never been seen. */
bool table_stamp(struct db *db, const char *table, const char *key, struct stamp *stamp);

/* Counts no further than `most`. */
int64_t range_count(struct db *db, struct range range, int64_t most);

/* Equal at two ends when they have the same versions. That of a whole table is remembered. */
struct hash range_summary(struct db *db, struct range range);
bool summary_is_empty(struct ibid_span summary);

/* The same for all tables and their schemas, or "-" if there are none. */
struct hash tables_summary(struct db *db);

#endif
