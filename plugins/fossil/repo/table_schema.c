#include "repo/table_schema.h"

#include <stdlib.h>

const char *const column_type_names[] = {"text", "integer", "real", "blob"};
const char *const conflict_names[] = {"mtime-wins", "self-write", "owner-write"};

static bool copy_name(struct ibid_span name, const char *kind, char *out, struct ibid_error *error)
{
    bool fits = name.size && name.size <= MAX_TABLE_NAME;

    for (size_t i = 0; fits && i < name.size; i++) {
        const char c = name.data[i];
        fits = c == '_' || (c >= 'a' && c <= 'z') || (i && c >= '0' && c <= '9');
    }
    if (!fits)
        return ibid_fail(error, "a %s's name is 1 to %d of a-z, 0-9 and _, with no digit first: not \"%.*s\"",
                         kind, MAX_TABLE_NAME, IBID_SPAN_ARGS(name));
    memcpy(out, name.data, name.size);
    out[name.size] = '\0';
    return true;
}

bool table_start(struct table *table, struct ibid_span name, struct ibid_error *error)
{
    memset(table, 0, sizeof *table);
    if (ibid_span_starts_with(name, "ibid_"))
        return ibid_fail(error, "table names that begin with ibid_ are reserved");
    return copy_name(name, "table", table->name, error);
}

/* `count` if it is none of them. */
static size_t place_among(const char *const *names, size_t count, struct ibid_span name)
{
    size_t place = 0;

    while (place < count && !ibid_span_is_nocase(name, names[place]))
        place++;
    return place;
}

bool table_set_conflict(struct table *table, struct ibid_span name, struct ibid_error *error)
{
    const size_t place = place_among(conflict_names, IBID_COUNT_OF(conflict_names), name);

    if (place == IBID_COUNT_OF(conflict_names))
        return ibid_fail(error,
                         "the conflict strategy is mtime-wins, self-write or owner-write: not \"%.*s\"",
                         IBID_SPAN_ARGS(name));
    table->conflict = (enum conflict)place;
    return true;
}

const struct column *table_column(const struct table *table, struct ibid_span name)
{
    for (size_t i = 0; i < table->count; i++)
        if (ibid_span_is(name, table->columns[i].name))
            return &table->columns[i];
    return NULL;
}

static bool append(struct table *table, const struct column *column, struct ibid_error *error)
{
    if (table->count == MAX_COLUMNS)
        return ibid_fail(error, "a table may have at most %d columns", MAX_COLUMNS);
    table->columns[table->count++] = *column;
    return true;
}

bool table_add_column(struct table *table, struct ibid_span name, struct ibid_span type, bool is_key,
                      struct ibid_error *error)
{
    const size_t place = place_among(column_type_names, IBID_COUNT_OF(column_type_names), type);
    struct column column = {.is_key = is_key};

    if (!copy_name(name, "column", column.name, error))
        return false;
    if (ibid_span_is(name, "mtime") || ibid_span_is(name, "_owner"))
        return ibid_fail(error, "the column name %s is reserved", column.name);
    if (table_column(table, name))
        return ibid_fail(error, "column %s is named twice", column.name);
    if (place == IBID_COUNT_OF(column_type_names))
        return ibid_fail(error, "the type of column %s is text, integer, real or blob: not \"%.*s\"",
                         column.name, IBID_SPAN_ARGS(type));
    column.type = (enum column_type)place;
    return append(table, &column, error);
}

static size_t count_keys(const struct table *table)
{
    size_t count = 0;

    for (size_t i = 0; i < table->count; i++)
        count += table->columns[i].is_key;
    return count;
}

bool table_check_key(const struct table *table, struct ibid_error *error)
{
    return count_keys(table) || ibid_fail(error, "a table needs a key column, such as id:integer:key");
}

bool table_merge(struct table *table, const struct table *other, struct ibid_error *error)
{
    bool has_same_key = count_keys(table) == count_keys(other);

    if (table->conflict != other->conflict)
        return ibid_fail(error, "its conflict strategy cannot change from %s to %s",
                         conflict_names[table->conflict], conflict_names[other->conflict]);
    for (const struct column *column = other->columns; column < other->columns + other->count; column++) {
        const struct column *own = table_column(table, ibid_span_of(column->name));
        if (own && own->type != column->type)
            return ibid_fail(error, "column %s cannot change from %s to %s", own->name,
                             column_type_names[own->type], column_type_names[column->type]);
        has_same_key = has_same_key && column->is_key == (own && own->is_key);
        if (!own && !append(table, column, error))
            return false;
    }
    return has_same_key || ibid_fail(error, "its key cannot change");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct column *)a)->name, ((const struct column *)b)->name);
}

void table_sort_columns(const struct table *table, struct column *sorted)
{
    memcpy(sorted, table->columns, table->count * sizeof *sorted);
    qsort(sorted, table->count, sizeof *sorted, by_name);
}

struct hash table_fingerprint(const struct table *table)
{
    struct table sorted = *table;

    table_sort_columns(table, sorted.columns);
    char *text = table_to_text(&sorted);
    struct hash hash = sha1_of(ibid_span_of(text));
    free(text);
    hash.hex[SUMMARY_DIGITS] = '\0';
    return hash;
}

json_t *table_to_json(const struct table *table)
{
    json_t *columns = json_array();

    for (const struct column *column = table->columns; column < table->columns + table->count; column++)
        json_array_append_new(columns, ibid_allocated(json_pack("{ss ss so*}", "name", column->name, "type",
                                                                column_type_names[column->type], "pk",
                                                                column->is_key ? json_true() : NULL)));
    return ibid_allocated(
        json_pack("{so ss}", "columns", columns, "conflict", conflict_names[table->conflict]));
}

char *table_to_text(const struct table *table)
{
    json_t *json = table_to_json(table);
    char *text = ibid_allocated(json_dumps(json, JSON_COMPACT));

    json_decref(json);
    return text;
}

static bool read_schema(struct table *table, json_t *json, struct ibid_error *error)
{
    json_error_t why;
    json_t *columns;
    const char *conflict;

    if (json_unpack_ex(json, &why, 0, "{so ss}", "columns", &columns, "conflict", &conflict) != 0)
        return ibid_fail(error, "malformed schema: %s", why.text);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name;
        const char *type;
        int is_key = 0;
        if (json_unpack_ex(json_array_get(columns, i), &why, 0, "{ss ss s?b}", "name", &name, "type", &type,
                           "pk", &is_key) != 0)
            return ibid_fail(error, "malformed column: %s", why.text);
        if (!table_add_column(table, ibid_span_of(name), ibid_span_of(type), is_key, error))
            return false;
    }
    return table_set_conflict(table, ibid_span_of(conflict), error) && table_check_key(table, error);
}

bool table_from_text(struct table *table, struct ibid_span name, struct ibid_span text,
                     struct ibid_error *error)
{
    json_error_t why;

    if (!table_start(table, name, error))
        return false;
    if (text.size > MAX_SCHEMA_SIZE)
        return ibid_fail(error, "a schema may take at most %d bytes", MAX_SCHEMA_SIZE);
    json_t *json = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &why);
    const bool is_read =
        json ? read_schema(table, json, error) : ibid_fail(error, "malformed schema: %s", why.text);
    json_decref(json);
    return is_read;
}
