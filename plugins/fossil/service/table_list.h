/* What `ibid fossil table list` prints. Both add to `out`. */
#ifndef FOSSIL_SERVICE_TABLE_LIST_H
#define FOSSIL_SERVICE_TABLE_LIST_H

#include "repo/db.h"
#include "repo/table_schema.h"

/* As text, each is a line of what `create` would take. */
void list_tables(struct db *db, bool as_json, struct ibid_buffer *out);

/* The live rows, in the order of their keys. As text, a heading and then values between tabs. */
void list_rows(struct db *db, const struct table *table, bool as_json, struct ibid_buffer *out);

#endif
