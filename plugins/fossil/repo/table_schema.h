/* What an extension table is made of. Every name in a `struct table` has been checked, and so is safe to
 * quote in SQL and to write in a card. Calls that return false set `error`. */
#ifndef FOSSIL_REPO_TABLE_SCHEMA_H
#define FOSSIL_REPO_TABLE_SCHEMA_H

#include "format/hash.h"

#include <ibid/log.h>
#include <jansson.h>

enum { MAX_TABLE_NAME = 64, MAX_COLUMNS = 100, MAX_SCHEMA_SIZE = 32 << 10 };

/* Hashes that ends only compare are cut to this. */
enum { SUMMARY_DIGITS = 32 };

enum column_type { COLUMN_TEXT, COLUMN_INTEGER, COLUMN_REAL, COLUMN_BLOB };
enum conflict { CONFLICT_MTIME_WINS, CONFLICT_SELF_WRITE, CONFLICT_OWNER_WRITE };

extern const char *const column_type_names[COLUMN_BLOB + 1];
extern const char *const conflict_names[CONFLICT_OWNER_WRITE + 1];

struct column {
    char name[MAX_TABLE_NAME + 1];
    bool is_key;
    enum column_type type;
};

struct table {
    char name[MAX_TABLE_NAME + 1];
    enum conflict conflict;
    int64_t mtime; /* when it last gained a column here */
    size_t count;  /* of columns. They are only ever added, so this is also the schema's version */
    struct column columns[MAX_COLUMNS];
};

static inline bool table_has_owners(const struct table *table)
{
    return table->conflict != CONFLICT_MTIME_WINS;
}

/* The steps that make one. */
bool table_start(struct table *table, struct ibid_span name, struct ibid_error *error);
bool table_set_conflict(struct table *table, struct ibid_span name, struct ibid_error *error);
bool table_add_column(struct table *table, struct ibid_span name, struct ibid_span type, bool is_key,
                      struct ibid_error *error);
bool table_check_key(const struct table *table, struct ibid_error *error);

/* NULL if there is none. */
const struct column *table_column(const struct table *table, struct ibid_span name);

/* Fills `sorted` with all the columns, in the order of their names. */
void table_sort_columns(const struct table *table, struct column *sorted);

/* Adds the columns that only `other` has. The two must agree in all else. */
bool table_merge(struct table *table, const struct table *other, struct ibid_error *error);

/* The same for tables that differ only in the order of their columns. */
struct hash table_fingerprint(const struct table *table);

/* The payload of a `schema` card. The caller releases the JSON, and frees the text. */
json_t *table_to_json(const struct table *table);
char *table_to_text(const struct table *table);
bool table_from_text(struct table *table, struct ibid_span name, struct ibid_span text,
                     struct ibid_error *error);

#endif
