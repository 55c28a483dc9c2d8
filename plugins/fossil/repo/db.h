/* SQLite, with statements kept prepared and failure kept for later. After the first failure every call does
 * nothing and finds nothing, until db_end reports it and rolls back. One thread at a time may use a db.
 *
 * The arguments after the SQL are bound to ?1, ?2... by their C types: integers, double, text as a span or a
 * string (a NULL string is NULL), or a struct value. Spans are always text, even when empty.
 *
 *     db_run(db, "INSERT INTO tag(tagname) VALUES(?1)", name);
 *     for (struct query rows = db_query(db, "SELECT cid FROM plink WHERE pid = ?1", rid); query_next(&rows);)
 *         visit(query_integer(&rows, 0));
 */
#ifndef FOSSIL_REPO_DB_H
#define FOSSIL_REPO_DB_H

#include "format/hash.h"

#include <ibid/log.h>
#include <sqlite3.h>
#include <stdatomic.h>

enum { STATEMENT_SLOTS = 509 };

struct db {
    sqlite3 *handle;
    char *name;              /* for messages */
    const atomic_bool *stop; /* if not NULL, setting it from any thread is a failure */
    bool has_failed;
    struct ibid_error failure;
    sqlite3_stmt *idle[STATEMENT_SLOTS];
};

/* Opens a file that exists. The db must be closed even after a failure. */
bool db_open(struct db *db, const char *path, struct ibid_error *error);
void db_close(struct db *db);

/* Takes the write lock, unless the file is read-only, waiting a while for another writer. */
void db_begin(struct db *db);

/* Takes no write lock, since `fossil commit` fails at once if it meets one. A statement that could write
 * takes it even if it changes no row, and cannot wait for it. So one of the next two must come before any
 * such. */
void db_begin_reading(struct db *db);

/* Waits for the write lock. What has been read may no longer hold. */
void db_restart_writing(struct db *db);

/* For a write that can be left for another time: takes the lock only if it is free. */
bool db_try_writing(struct db *db);

bool db_is_writing(const struct db *db);

/* Commits, or after a failure rolls back and says what that was. The db is then usable again. */
bool db_end(struct db *db, struct ibid_error *error);

/* A failure of the caller's own. Returns false. */
bool db_fail(struct db *db, const char *format, ...) IBID_PRINTF(2, 3);

/* Any number of statements, with no arguments. */
void db_script(struct db *db, const char *sql);

bool db_has_table(struct db *db, const char *name);

/* For a writer that is about to grow the tables. `fossil init` records that some have two rows, and SQLite
 * would go on scanning those rather than use an index. */
void db_forget_small_statistics(struct db *db);

struct value {
    int type; /* SQLITE_INTEGER and so on */
    int64_t integer;
    double real;
    struct ibid_span bytes;
};

static inline struct value value_null(void)
{
    return (struct value){.type = SQLITE_NULL};
}

static inline struct value value_integer(int64_t integer)
{
    return (struct value){.type = SQLITE_INTEGER, .integer = integer};
}

static inline struct value value_real(double real)
{
    return (struct value){.type = SQLITE_FLOAT, .real = real};
}

static inline struct value value_text(struct ibid_span text)
{
    return (struct value){.type = SQLITE_TEXT, .bytes = text};
}

static inline struct value value_blob(struct ibid_span bytes)
{
    return (struct value){.type = SQLITE_BLOB, .bytes = bytes};
}

static inline struct value value_string(const char *text)
{
    return text ? value_text(ibid_span_of(text)) : value_null();
}

static inline struct value value_itself(struct value value)
{
    return value;
}

struct query {
    struct db *db;
    sqlite3_stmt *statement; /* NULL once it has ended */
};

/* The rows of a statement. The values are copied. A query that is left before its last row must be ended. */
struct query db_query_values(struct db *db, const char *sql, const struct value *values, size_t count);
bool query_next(struct query *query);
void query_end(struct query *query);

/* Columns of the current row, from 0. Bytes last until the next row. NULL reads as zero or empty. */
struct value query_value(const struct query *query, int column);
struct ibid_span query_bytes(const struct query *query, int column);
int64_t query_integer(const struct query *query, int column);
double query_real(const struct query *query, int column);

/* These end the query: with the number of rows that it changed, or with the first column of its first row.
 * No row, or NULL, is 0, NULL or empty. The caller frees the string. */
int64_t query_changes(struct query query);
int64_t query_one_integer(struct query query);
double query_one_real(struct query query);
char *query_one_string(struct query query);
struct hash query_one_hash(struct query query);

/* clang-format off */
#define DB_VALUE(x) _Generic((x), struct value: value_itself, struct ibid_span: value_text, \
                             char *: value_string, const char *: value_string, double: value_real, \
                             default: value_integer)(x)
#define DB_1(x) DB_VALUE(x)
#define DB_2(x, ...) DB_VALUE(x), DB_1(__VA_ARGS__)
#define DB_3(x, ...) DB_VALUE(x), DB_2(__VA_ARGS__)
#define DB_4(x, ...) DB_VALUE(x), DB_3(__VA_ARGS__)
#define DB_5(x, ...) DB_VALUE(x), DB_4(__VA_ARGS__)
#define DB_6(x, ...) DB_VALUE(x), DB_5(__VA_ARGS__)
#define DB_7(x, ...) DB_VALUE(x), DB_6(__VA_ARGS__)
#define DB_8(x, ...) DB_VALUE(x), DB_7(__VA_ARGS__)
#define DB_9(x, ...) DB_VALUE(x), DB_8(__VA_ARGS__)
#define DB_10(x, ...) DB_VALUE(x), DB_9(__VA_ARGS__)
#define DB_11(x, ...) DB_VALUE(x), DB_10(__VA_ARGS__)
#define DB_12(x, ...) DB_VALUE(x), DB_11(__VA_ARGS__)
#define DB_13(x, ...) DB_VALUE(x), DB_12(__VA_ARGS__)
#define DB_COUNT_(a, b, c, d, e, f, g, h, i, j, k, l, m, count, ...) count
#define DB_COUNT(...) DB_COUNT_(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define DB_VALUES_(count, ...) (const struct value[]){DB_##count(__VA_ARGS__)}, count
#define DB_VALUES(count, ...) DB_VALUES_(count, __VA_ARGS__)
/* clang-format on */

static inline struct query db_query_(struct db *db, const struct value *sql_then_values, size_t count)
{
    return db_query_values(db, sql_then_values->bytes.data, sql_then_values + 1, count - 1);
}

/* Each takes SQL and up to 12 arguments. */
#define db_query(db, ...) db_query_(db, DB_VALUES(DB_COUNT(__VA_ARGS__), __VA_ARGS__))
#define db_run(db, ...) query_changes(db_query(db, __VA_ARGS__))
#define db_integer(db, ...) query_one_integer(db_query(db, __VA_ARGS__))
#define db_real(db, ...) query_one_real(db_query(db, __VA_ARGS__))
#define db_string(db, ...) query_one_string(db_query(db, __VA_ARGS__))

#endif
