/* A value of an extension table has three forms: JSON, in which it travels; SQL; and text, in which it is
 * typed, shown and hashed. A blob is base64 in JSON, and hexadecimal as text. */
#ifndef FOSSIL_REPO_TABLE_VALUE_H
#define FOSSIL_REPO_TABLE_VALUE_H

#include "repo/db.h"
#include "repo/table_schema.h"

/* The caller releases both results. The first is NULL if the text is not of the type. */
json_t *cell_from_text(enum column_type type, const char *text);
json_t *cell_from_sql(struct value value);

/* False if `cell` is not of the type. An absent cell is NULL. The value lies in `cell` or in `room`, which
 * must be empty. */
bool cell_to_sql(enum column_type type, const json_t *cell, struct ibid_buffer *room, struct value *value);

/* Adds to `out`. A real is the shortest decimal that reads back the same, with no exponent. */
void cell_print(struct value value, struct ibid_buffer *out);

/* Compact JSON, with reals as short as they can all be. The caller frees it. */
char *cells_to_text(const json_t *cells);

#endif
