#include "service/table_command.h"

#include "repo/repo.h"
#include "repo/table_store.h"
#include "repo/table_value.h"
#include "service/table_list.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FAILURE = 1, MISUSE = 2 };

enum verb { VERB_CREATE, VERB_PUT, VERB_DELETE, VERB_LIST };

static const char *const verbs[] = {"create", "put", "delete", "list"};

struct command {
    enum verb verb;
    const char *repository, *table;
    const char *conflict, *user;
    bool as_json;

    /* Columns or assignments, and the columns given to --null. Each has room for all the words. */
    const char **items, **nulls;
    size_t item_count, null_count;
};

/* Where the value of an option goes, or NULL if the verb has no such option. */
static const char **option_slot(struct command *command, struct ibid_span name)
{
    if (command->verb == VERB_CREATE && ibid_span_is(name, "--conflict"))
        return &command->conflict;
    if (command->verb == VERB_PUT && ibid_span_is(name, "--null"))
        return &command->nulls[command->null_count++];
    if (command->verb != VERB_LIST && ibid_span_is(name, "--user"))
        return &command->user;
    return NULL;
}

static bool read_words(struct command *command, const char *const *words, size_t count,
                       struct ibid_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        if (command->verb == VERB_LIST && strcmp(word, "--json") == 0) {
            command->as_json = true;
        } else if (word[0] == '-') {
            const size_t length = strcspn(word, "=");
            const char **slot = option_slot(command, ibid_span(word, length));
            if (!slot)
                return ibid_fail(error, "table %s has no option %s", verbs[command->verb], word);
            if (!word[length] && ++i == count)
                return ibid_fail(error, "%s needs a value", word);
            *slot = word[length] ? word + length + 1 : words[i];
        } else if (!command->repository) {
            command->repository = word;
        } else if (!command->table) {
            command->table = word;
        } else {
            command->items[command->item_count++] = word;
        }
    }
    return true;
}

static bool parse(struct command *command, const char *const *words, size_t count, struct ibid_error *error)
{
    struct ibid_span usages = IBID_SPAN(TABLE_USAGE);
    struct ibid_span usage;
    size_t verb = 0;

    while (ibid_span_cut(&usages, '\n', &usage) && !(count && strcmp(words[0], verbs[verb]) == 0))
        verb++;
    if (verb == IBID_COUNT_OF(verbs))
        return ibid_fail(error, "after \"table\" comes create, put, delete or list");
    command->verb = (enum verb)verb;
    if (!read_words(command, words + 1, count - 1, error))
        return false;
    if (!command->repository || (command->verb == VERB_LIST) != (command->item_count == 0))
        return ibid_fail(error, "usage: ibid fossil %.*s", IBID_SPAN_ARGS(usage));
    for (size_t i = 0; i < command->item_count; i++)
        if (!strchr(command->items[i], command->verb == VERB_CREATE ? ':' : '='))
            return ibid_fail(error, "expected %s, not \"%s\"",
                             command->verb == VERB_CREATE ? "COLUMN:TYPE[:key]" : "COLUMN=VALUE",
                             command->items[i]);
    return true;
}

static bool declare(struct table *table, const char *item, struct ibid_error *error)
{
    struct ibid_span rest = ibid_span_of(item);
    struct ibid_span name;
    struct ibid_span type;

    ibid_span_cut(&rest, ':', &name);
    ibid_span_cut(&rest, ':', &type);
    if (rest.size && !ibid_span_is_nocase(rest, "key"))
        return ibid_fail(error, "only :key may follow the type in \"%s\"", item);
    return table_add_column(table, name, type, rest.size, error);
}

static bool create(struct db *db, const struct command *command, struct ibid_error *error)
{
    struct table table;
    struct table old;

    if (!table_start(&table, ibid_span_of(command->table), error))
        return false;
    const bool exists = table_load(db, ibid_span_of(table.name), &old);
    if (exists)
        table.conflict = old.conflict;
    if (command->conflict && !table_set_conflict(&table, ibid_span_of(command->conflict), error))
        return false;
    for (size_t i = 0; i < command->item_count; i++)
        if (!declare(&table, command->items[i], error))
            return false;
    for (size_t i = 0; exists && i < old.count; i++)
        if (!table_column(&table, ibid_span_of(old.columns[i].name)))
            return ibid_fail(error, "column %s cannot be dropped: name every column, old and new",
                             old.columns[i].name);
    return table_check_key(&table, error) && table_define(db, &table, error);
}

/* A NULL `text` is SQL's NULL. */
static bool assign(json_t *cells, const struct table *table, struct ibid_span name, const char *text,
                   struct ibid_error *error)
{
    static const char *const expected[] = {
        [COLUMN_TEXT] = "text in UTF-8",
        [COLUMN_INTEGER] = "an integer of 64 bits",
        [COLUMN_REAL] = "a finite number",
        [COLUMN_BLOB] = "pairs of hexadecimal digits",
    };
    const struct column *column = table_column(table, name);

    if (!column)
        return ibid_fail(error, "there is no column %.*s", IBID_SPAN_ARGS(name));
    if (json_object_get(cells, column->name))
        return ibid_fail(error, "column %s is named twice", column->name);
    json_t *cell = text ? cell_from_text(column->type, text) : json_null();
    if (!cell)
        return ibid_fail(error, "%s takes %s, not \"%s\"", column->name, expected[column->type], text);
    json_object_set_new(cells, column->name, cell);
    return true;
}

static bool read_cells(json_t *cells, const struct table *table, const struct command *command,
                       struct ibid_error *error)
{
    for (size_t i = 0; i < command->item_count; i++) {
        const char *item = command->items[i];
        const size_t length = strcspn(item, "=");
        if (!assign(cells, table, ibid_span(item, length), item + length + 1, error))
            return false;
    }
    for (size_t i = 0; i < command->null_count; i++)
        if (!assign(cells, table, ibid_span_of(command->nulls[i]), NULL, error))
            return false;
    if (!table_has_owners(table))
        return true;
    if (!command->user)
        return ibid_fail(error, "its rows have owners, so say who writes with --user");
    return json_object_set_new(cells, "_owner", json_string(command->user)) == 0 ||
           ibid_fail(error, "--user takes text in UTF-8");
}

/* Reads cells as a row. NULLs are left out, to travel for nothing. The caller frees both `text` and `row`. */
static bool draft(struct row *row, char **text, const struct table *table, json_t *cells, bool is_deleted,
                  struct ibid_error *error)
{
    json_t *present = ibid_allocated(json_copy(cells));

    for (size_t i = 0; i < table->count; i++)
        if (json_is_null(json_object_get(present, table->columns[i].name)))
            json_object_del(present, table->columns[i].name);
    *text = cells_to_text(present);
    json_decref(present);
    return row_read(row, table, ibid_span_of(*text), stamp_now(), is_deleted, error);
}

/* Checks that `row` may replace what is there, whose other cells it then takes on, and gives its time. */
static bool follow(struct db *db, const struct table *table, const struct row *row, json_t *cells,
                   int64_t *mtime, struct ibid_error *error)
{
    struct query query = range_versions(db, (struct range){table->name, row->key.hex, NULL});
    struct version old = {.stamp = row->stamp, .is_deleted = true};

    *mtime = version_next(&query, &old) ? MAX(row->stamp.mtime, old.stamp.mtime + 1) : row->stamp.mtime;
    if (!row->is_deleted && !old.is_deleted)
        json_object_update_missing_new(cells, json_loadb(old.json.data, old.json.size, 0, NULL));
    query_end(&query);
    if (row->is_deleted && old.is_deleted)
        return ibid_fail(error, "there is no such row");
    return stamps_share_owner(&row->stamp, &old.stamp) ||
           ibid_fail(error, "the row belongs to %s", old.stamp.owner);
}

static bool write_cells(struct db *db, const struct table *table, json_t *cells, bool is_deleted,
                        struct ibid_error *error)
{
    struct row row;
    char *text;
    int64_t mtime = 0;
    const bool is_allowed =
        draft(&row, &text, table, cells, is_deleted, error) && follow(db, table, &row, cells, &mtime, error);

    row_free(&row);
    free(text);
    if (!is_allowed)
        return false;
    const bool fits = draft(&row, &text, table, cells, is_deleted, error);
    row.stamp.mtime = mtime;
    if (fits)
        table_store(db, table, &row);
    row_free(&row);
    free(text);
    return fits;
}

static bool act_on_table(struct db *db, const struct command *command, struct ibid_buffer *output,
                         struct ibid_error *error)
{
    struct table table;

    if (command->verb == VERB_CREATE)
        return create(db, command, error);
    if (!table_load(db, ibid_span_of(command->table), &table))
        return ibid_fail(error, "there is no such table in %s", command->repository);
    if (command->verb == VERB_LIST) {
        list_rows(db, &table, command->as_json, output);
        return true;
    }
    json_t *cells = ibid_allocated(json_object());
    const bool is_written = read_cells(cells, &table, command, error) &&
                            write_cells(db, &table, cells, command->verb == VERB_DELETE, error);
    json_decref(cells);
    return is_written;
}

static bool perform(const struct command *command, const char *directory, struct ibid_buffer *output,
                    struct ibid_error *error)
{
    char *path = directory && !ibid_span_starts_with(ibid_span_of(command->repository), "/")
                     ? ibid_format("%s/%s", directory, command->repository)
                     : ibid_format("%s", command->repository);
    struct repo *repo = repo_open(path, error);

    free(path);
    if (!repo)
        return false;
    if (command->verb == VERB_LIST)
        repo_begin_reading(repo);
    else
        repo_begin(repo);
    if (!command->table)
        list_tables(&repo->db, command->as_json, output);
    else if (!act_on_table(&repo->db, command, output, error))
        db_fail(&repo->db, "table %s: %s", command->table, error->text);
    const bool is_done = repo_end(repo, error);
    repo_close(repo);
    return is_done;
}

int table_command(const char *const *words, size_t count, const char *directory, struct ibid_buffer *output,
                  struct ibid_error *error)
{
    struct command command = {.items = ibid_alloc((count + 1) * sizeof *words),
                              .nulls = ibid_alloc((count + 1) * sizeof *words)};
    const int status = !parse(&command, words, count, error)          ? MISUSE
                       : !perform(&command, directory, output, error) ? FAILURE
                                                                      : 0;
    free(command.items);
    free(command.nulls);
    return status;
}
