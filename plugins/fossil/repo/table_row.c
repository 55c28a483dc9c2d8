#include "repo/table_row.h"

#include "repo/table_value.h"

#include <ctype.h>
#include <time.h>

/* The limit moves with the clock, so there is always a later time to replace a row with. */
static const int64_t furthest_ahead = 100LL * 365 * 24 * 60 * 60 * 1000;

int64_t stamp_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int stamp_compare(const struct stamp *a, const struct stamp *b)
{
    /* Were time to settle rival claims, a row would change hands with every write. */
    if (!stamps_share_owner(a, b))
        return strcmp(b->owner, a->owner);
    if (a->mtime != b->mtime)
        return a->mtime > b->mtime ? 1 : -1;
    return strcmp(a->digest, b->digest);
}

static void print_key(const struct row *row, const struct table *table, char separator,
                      struct ibid_buffer *out)
{
    struct column sorted[MAX_COLUMNS];
    const size_t start = out->size;

    table_sort_columns(table, sorted);
    for (size_t i = 0; i < table->count; i++) {
        if (!sorted[i].is_key)
            continue;
        if (out->size > start)
            ibid_buffer_add(out, ibid_span(&separator, 1));
        ibid_buffer_printf(out, "%s=", sorted[i].name);
        cell_print(row->values[table_column(table, ibid_span_of(sorted[i].name)) - table->columns], out);
    }
}

void row_print_key(const struct row *row, const struct table *table, struct ibid_buffer *out)
{
    print_key(row, table, ' ', out);
}

static void take_hashes(struct row *row, const struct table *table)
{
    struct ibid_buffer text = {0};

    print_key(row, table, '\0', &text);
    row->key = sha1_of(ibid_buffer_span(&text));
    text.size = 0;
    ibid_buffer_add_byte(&text, row->is_deleted ? '-' : '+');
    ibid_buffer_add(&text, row->json);
    memcpy(row->stamp.digest, sha1_of(ibid_buffer_span(&text)).hex, DIGEST_DIGITS);
    ibid_buffer_free(&text);
}

static bool read_owner(struct row *row, struct ibid_error *error)
{
    const struct ibid_span owner = ibid_span_of(json_string_value(json_object_get(row->cells, "_owner")));

    if (!owner.size || owner.size > MAX_OWNER_SIZE)
        return ibid_fail(error, "a row of this table needs an owner, of at most %d bytes", MAX_OWNER_SIZE);
    for (size_t i = 0; i < owner.size; i++)
        if (iscntrl((unsigned char)owner.data[i]))
            return ibid_fail(error, "an owner's name cannot have control characters");
    memcpy(row->stamp.owner, owner.data, owner.size);
    return true;
}

static bool read_values(struct row *row, const struct table *table, struct ibid_error *error)
{
    for (void *at = json_object_iter(row->cells); at; at = json_object_iter_next(row->cells, at)) {
        const struct ibid_span name = ibid_span_of(json_object_iter_key(at));
        if (!table_column(table, name) && !(table_has_owners(table) && ibid_span_is(name, "_owner")))
            return ibid_fail(error, "there is no column %.*s", IBID_SPAN_ARGS(name));
    }
    for (size_t i = 0; i < table->count; i++) {
        const struct column *column = &table->columns[i];
        if (!cell_to_sql(column->type, json_object_get(row->cells, column->name), &row->blobs[i],
                         &row->values[i]))
            return ibid_fail(error, "the value of %s is not of type %s", column->name,
                             column_type_names[column->type]);
        const bool is_null = row->values[i].type == SQLITE_NULL;
        if (column->is_key && is_null)
            return ibid_fail(error, "the key column %s needs a value", column->name);
        if (row->is_deleted && !column->is_key && !is_null)
            return ibid_fail(error, "a deletion takes only the key, which %s is no part of", column->name);
    }
    return true;
}

bool row_read(struct row *row, const struct table *table, struct ibid_span json, int64_t mtime,
              bool is_deleted, struct ibid_error *error)
{
    json_error_t why;

    *row = (struct row){.json = json, .is_deleted = is_deleted, .stamp.mtime = mtime};
    if (json.size > MAX_ROW_SIZE)
        return ibid_fail(error, "a row may take at most %d bytes as JSON, not %zu", MAX_ROW_SIZE, json.size);
    if (mtime > stamp_now() + furthest_ahead)
        return ibid_fail(error, "the row is dated over 100 years ahead");
    row->cells = json_loadb(json.data, json.size, JSON_REJECT_DUPLICATES, &why);
    if (!json_is_object(row->cells))
        return ibid_fail(error, "malformed row: %s", row->cells ? "not an object" : why.text);
    if (!read_values(row, table, error) || (table_has_owners(table) && !read_owner(row, error)))
        return false;
    take_hashes(row, table);
    return true;
}

void row_free(struct row *row)
{
    json_decref(row->cells);
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        ibid_buffer_free(&row->blobs[i]);
}
