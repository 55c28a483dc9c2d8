#include "repo/table_store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* "!" sorts before every hexadecimal digit, and "g" after. */
#define IN_RANGE                                                                                             \
    " FROM " ROW_VERSIONS " WHERE name = ?1 AND key >= max(?2, ?3 || '!') AND key < ?2 || 'g' ORDER BY key"

enum { SUMMARY_BLOCK = 64 << 10 };

static const char bookkeeping[] =
    "CREATE TABLE IF NOT EXISTS " TABLES "(name TEXT PRIMARY KEY, mtime INTEGER NOT NULL,"
    "  schema TEXT NOT NULL, summary TEXT) WITHOUT ROWID;"
    "CREATE TABLE IF NOT EXISTS " ROW_VERSIONS
    "(name TEXT, key TEXT, mtime INTEGER NOT NULL, digest TEXT NOT NULL,"
    "  owner TEXT NOT NULL, is_deleted INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY(name, key)) WITHOUT "
    "ROWID";

static bool load(struct db *db, const char *sql, struct ibid_span name, struct table *table)
{
    struct query query = db_has_table(db, TABLES) ? db_query(db, sql, name) : (struct query){db, NULL};
    struct ibid_error error;
    bool is_found = query_next(&query);

    if (is_found && table_from_text(table, query_bytes(&query, 0), query_bytes(&query, 1), &error))
        table->mtime = query_integer(&query, 2);
    else if (is_found)
        is_found = db_fail(db, "%s: " TABLES " is damaged: %s", db->name, error.text);
    if (!is_found)
        table->name[0] = '\0';
    query_end(&query);
    return is_found;
}

bool table_load(struct db *db, struct ibid_span name, struct table *table)
{
    return load(db, "SELECT name, schema, mtime FROM " TABLES " WHERE name = ?1", name, table);
}

bool table_next(struct db *db, struct table *table)
{
    return load(db, "SELECT name, schema, mtime FROM " TABLES " WHERE name > ?1 ORDER BY name LIMIT 1",
                ibid_span_of(table->name), table);
}

/* Frees the SQL. */
static void run(struct db *db, struct ibid_buffer *sql, const struct value *values, size_t count)
{
    ibid_buffer_add_byte(sql, '\0');
    query_changes(db_query_values(db, sql->data, values, count));
    ibid_buffer_free(sql);
}

static bool create(struct db *db, const struct table *table, struct ibid_error *error)
{
    struct ibid_buffer sql = {0};
    const char *separator = "";

    if (db_integer(db, "SELECT 1 FROM sqlite_schema WHERE lower(name) = 'fx_' || ?1", table->name))
        return ibid_fail(error, "the repository has an fx_%s that ibid did not make", table->name);
    db_script(db, bookkeeping);
    if (db_integer(db, "SELECT count(*) FROM " TABLES) >= MAX_TABLES)
        return ibid_fail(error, "a repository may have at most %d tables", MAX_TABLES);

    ibid_buffer_printf(&sql, "CREATE TABLE fx_%s(", table->name);
    for (const struct column *column = table->columns; column < table->columns + table->count; column++)
        ibid_buffer_printf(&sql, "\"%s\" %s%s, ", column->name, column_type_names[column->type],
                           column->is_key ? " NOT NULL" : "");
    ibid_buffer_printf(&sql, "mtime integer, %sPRIMARY KEY(", table_has_owners(table) ? "_owner text, " : "");
    for (const struct column *column = table->columns; column < table->columns + table->count; column++)
        if (column->is_key) {
            ibid_buffer_printf(&sql, "%s\"%s\"", separator, column->name);
            separator = ", ";
        }
    ibid_buffer_printf(&sql, "))");
    run(db, &sql, NULL, 0);
    return true;
}

static void save(struct db *db, const struct table *table)
{
    char *schema = table_to_text(table);

    db_run(db, "REPLACE INTO " TABLES "(name, mtime, schema) VALUES(?1, ?2, ?3)", table->name, stamp_now(),
           schema);
    free(schema);
}

bool table_define(struct db *db, const struct table *offered, struct ibid_error *error)
{
    struct table table;

    if (!table_load(db, ibid_span_of(offered->name), &table)) {
        if (!create(db, offered, error))
            return false;
        save(db, offered);
        return true;
    }
    const size_t had = table.count;
    if (!table_merge(&table, offered, error))
        return false;
    for (size_t i = had; i < table.count; i++) {
        struct ibid_buffer sql = {0};
        ibid_buffer_printf(&sql, "ALTER TABLE fx_%s ADD COLUMN \"%s\" %s", table.name, table.columns[i].name,
                           column_type_names[table.columns[i].type]);
        run(db, &sql, NULL, 0);
    }
    if (table.count > had)
        save(db, &table);
    return true;
}

static void show(struct db *db, const struct table *table, const struct row *row)
{
    struct ibid_buffer sql = {0};
    struct value values[MAX_COLUMNS + 2];
    size_t count = table->count;

    memcpy(values, row->values, count * sizeof *values);
    values[count++] = value_integer(row->stamp.mtime);
    if (table_has_owners(table))
        values[count++] = value_string(row->stamp.owner);

    ibid_buffer_printf(&sql, "REPLACE INTO fx_%s(", table->name);
    for (size_t i = 0; i < table->count; i++)
        ibid_buffer_printf(&sql, "\"%s\", ", table->columns[i].name);
    ibid_buffer_printf(&sql, "mtime%s) VALUES(", table_has_owners(table) ? ", _owner" : "");
    for (size_t i = 1; i <= count; i++)
        ibid_buffer_add(&sql, i < count ? IBID_SPAN("?, ") : IBID_SPAN("?)"));
    run(db, &sql, values, count);
}

static void hide(struct db *db, const struct table *table, const struct row *row)
{
    struct ibid_buffer sql = {0};
    struct value key[MAX_COLUMNS];
    size_t count = 0;

    ibid_buffer_printf(&sql, "DELETE FROM fx_%s", table->name);
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].is_key) {
            ibid_buffer_printf(&sql, " %s \"%s\" = ?", count ? "AND" : "WHERE", table->columns[i].name);
            key[count++] = row->values[i];
        }
    run(db, &sql, key, count);
}

void table_store(struct db *db, const struct table *table, const struct row *row)
{
    db_run(db, "REPLACE INTO " ROW_VERSIONS " VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7)", table->name, row->key.hex,
           row->stamp.mtime, row->stamp.digest, row->stamp.owner, row->is_deleted, row->json);
    db_run(db, "UPDATE " TABLES " SET summary = NULL WHERE name = ?1 AND summary NOT NULL", table->name);
    if (row->is_deleted)
        hide(db, table, row);
    else
        show(db, table, row);
}

static struct query query_range(struct db *db, const char *sql, struct range range)
{
    return db_query(db, sql, range.table, ibid_span_of(range.prefix), ibid_span_of(range.after));
}

struct query range_stamps(struct db *db, struct range range)
{
    return query_range(db, "SELECT key, mtime, digest, owner, is_deleted, NULL" IN_RANGE, range);
}

struct query range_versions(struct db *db, struct range range)
{
    return query_range(db, "SELECT key, mtime, digest, owner, is_deleted, json" IN_RANGE, range);
}

static void copy_column(const struct query *query, int column, char *zeroed, size_t most)
{
    const struct ibid_span text = query_bytes(query, column);

    if (text.size)
        memcpy(zeroed, text.data, MIN(text.size, most));
}

bool version_next(struct query *query, struct version *version)
{
    if (!query_next(query))
        return false;
    *version = (struct version){.stamp.mtime = query_integer(query, 1),
                                .is_deleted = query_integer(query, 4),
                                .json = query_bytes(query, 5)};
    copy_column(query, 0, version->key.hex, SHA1_DIGITS);
    copy_column(query, 2, version->stamp.digest, DIGEST_DIGITS);
    copy_column(query, 3, version->stamp.owner, MAX_OWNER_SIZE);
    return true;
}

bool table_stamp(struct db *db, const char *table, const char *key, struct stamp *stamp)
{
    struct query query = range_stamps(db, (struct range){table, key, NULL});
    struct version version = {0};
    const bool is_found = version_next(&query, &version);

    query_end(&query);
    *stamp = version.stamp;
    return is_found;
}

int64_t range_count(struct db *db, struct range range, int64_t most)
{
    return db_integer(db, "SELECT count(*) FROM (SELECT 1" IN_RANGE " LIMIT ?4)", range.table,
                      ibid_span_of(range.prefix), ibid_span_of(range.after), most);
}

/* Frees the lines. */
static struct hash summary_of(struct ibid_buffer *lines)
{
    struct hash summary = sha1_of(ibid_buffer_span(lines));

    ibid_buffer_free(lines);
    summary.hex[SUMMARY_DIGITS] = '\0';
    return summary;
}

static struct hash summarise(struct db *db, struct range range)
{
    struct ibid_buffer lines = {0};
    struct version version;

    for (struct query query = range_stamps(db, range); version_next(&query, &version);) {
        if (lines.size >= SUMMARY_BLOCK) {
            const struct hash so_far = summary_of(&lines);
            ibid_buffer_printf(&lines, "%s\n", so_far.hex);
        }
        ibid_buffer_printf(&lines, "%s %" PRId64 " %s\n", version.key.hex, version.stamp.mtime,
                           version.stamp.digest);
    }
    return summary_of(&lines);
}

struct hash range_summary(struct db *db, struct range range)
{
    if (ibid_span_of(range.prefix).size || ibid_span_of(range.after).size)
        return summarise(db, range);

    struct hash summary =
        query_one_hash(db_query(db, "SELECT summary FROM " TABLES " WHERE name = ?1", range.table));
    if (summary.hex[0])
        return summary;
    summary = summarise(db, range);
    if (db_try_writing(db))
        db_run(db, "UPDATE " TABLES " SET summary = ?2 WHERE name = ?1", range.table, summary.hex);
    return summary;
}

bool summary_is_empty(struct ibid_span summary)
{
    const struct hash empty = summary_of(&(struct ibid_buffer){0});
    return ibid_span_is(summary, empty.hex);
}

struct hash tables_summary(struct db *db)
{
    struct ibid_buffer lines = {0};

    for (struct table table = {0}; table_next(db, &table);)
        ibid_buffer_printf(&lines, "%s %s %s\n", table.name, table_fingerprint(&table).hex,
                           range_summary(db, (struct range){.table = table.name}).hex);
    return lines.size ? summary_of(&lines) : (struct hash){"-"};
}
