/* One version of a row of an extension table. It is written once, as a JSON object, and those very bytes are
 * stored and passed on. A tombstone is a version that has only the key and the owner. */
#ifndef FOSSIL_REPO_TABLE_ROW_H
#define FOSSIL_REPO_TABLE_ROW_H

#include "repo/db.h"
#include "repo/table_schema.h"

enum { MAX_ROW_SIZE = 256 << 10, MAX_OWNER_SIZE = 128, DIGEST_DIGITS = 16 };

/* All that it takes to choose between two versions. */
struct stamp {
    int64_t mtime;                  /* Unix milliseconds */
    char digest[DIGEST_DIGITS + 1]; /* of the JSON, and of whether it is a tombstone */
    char owner[MAX_OWNER_SIZE + 1]; /* empty in a table without owners */
};

/* Positive if `a` prevails, and 0 if they are one version. The order is total, so every end comes to keep the
 * same version whatever it met first. */
int stamp_compare(const struct stamp *a, const struct stamp *b);

static inline bool stamps_share_owner(const struct stamp *a, const struct stamp *b)
{
    return strcmp(a->owner, b->owner) == 0;
}

int64_t stamp_now(void);

struct row {
    struct ibid_span json; /* borrowed */
    bool is_deleted;
    struct hash key;
    struct stamp stamp;
    struct value values[MAX_COLUMNS]; /* in the order of the table's columns */

    /* Where the values lie. */
    json_t *cells;
    struct ibid_buffer blobs[MAX_COLUMNS];
};

/* Checks a version against its table. The row must be freed even after a failure, which sets `error`. */
bool row_read(struct row *row, const struct table *table, struct ibid_span json, int64_t mtime,
              bool is_deleted, struct ibid_error *error);
void row_free(struct row *row);

/* Adds the key as a user would type it, for messages. */
void row_print_key(const struct row *row, const struct table *table, struct ibid_buffer *out);

#endif
