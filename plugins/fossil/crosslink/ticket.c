/* Tickets. Each is replayed from its changes, oldest first, into whatever columns the repository has. */
#include "crosslink/linker.h"

#include "format/links.h"

#include <stdlib.h>

struct link {
    struct hash target;
    int64_t rid;
    double date;
};

struct column {
    char *name;
    char *quoted;
    bool is_in_ticket, is_in_changes; /* `ticket` and `ticketchng` */
    bool is_generated;
    bool is_set;              /* by the change in hand */
    struct ibid_buffer links; /* those in its present value */
};

struct replay {
    struct linker *linker;
    struct db *db;
    struct column *columns;
    size_t column_count;
    char *title_column, *status_column;
    int64_t tag, row; /* of the ticket in hand */
};

void ticket_link(struct linker *linker, const struct parsed *change)
{
    ids_add(&linker->tickets, tag_as(linker, change, "tkt-", change->is.id, value_null()));
}

static struct column *column_named(const struct replay *replay, const char *name)
{
    for (size_t i = 0; i < replay->column_count; i++)
        if (strcmp(replay->columns[i].name, name) == 0)
            return &replay->columns[i];
    return NULL;
}

static bool is_field(const struct column *column)
{
    return column && !column->is_generated && strncmp(column->name, "tkt_", 4) != 0 &&
           !strchr(column->name, ' ');
}

static struct column *column_of(const struct replay *replay, const struct artifact_field *field)
{
    struct column *column = column_named(replay, field->name + (*field->name == '+'));
    return is_field(column) ? column : NULL;
}

static void read_columns(struct replay *replay)
{
    for (struct query rows =
             db_query(replay->db,
                      "SELECT name, printf('\"%w\"', name), max(place = 1), max(place = 2), min(hidden) FROM"
                      "  (SELECT name, hidden, 1 AS place FROM pragma_table_xinfo('ticket') UNION ALL"
                      "   SELECT name, hidden, 2 FROM pragma_table_xinfo('ticketchng')) GROUP BY name");
         query_next(&rows);) {
        replay->columns = ibid_resize(replay->columns, replay->column_count + 1, sizeof *replay->columns);
        replay->columns[replay->column_count++] = (struct column){.name = ibid_copy(query_bytes(&rows, 0)),
                                                                  .quoted = ibid_copy(query_bytes(&rows, 1)),
                                                                  .is_in_ticket = query_integer(&rows, 2),
                                                                  .is_in_changes = query_integer(&rows, 3),
                                                                  .is_generated = query_integer(&rows, 4)};
    }
}

/* Some SQL in the making, in which each `?` takes the next value. */
struct statement {
    struct ibid_buffer sql, values;
};

static void add_value(struct statement *statement, struct value value)
{
    ibid_buffer_add(&statement->values, ibid_span(&value, sizeof value));
}

static void run(struct replay *replay, struct statement *statement)
{
    ibid_buffer_printf(&statement->sql, " WHERE tkt_id = ?%c", '\0');
    add_value(statement, value_integer(replay->row));
    query_changes(db_query_values(replay->db, statement->sql.data, (void *)statement->values.data,
                                  statement->values.size / sizeof(struct value)));
    ibid_buffer_free(&statement->sql);
    ibid_buffer_free(&statement->values);
}

static void update_ticket(struct replay *replay, const struct parsed *change)
{
    const struct column *created = column_named(replay, "tkt_ctime");
    struct statement update = {0};

    ibid_buffer_printf(&update.sql, "UPDATE OR REPLACE ticket SET tkt_mtime = ?1%s",
                       created && created->is_in_ticket ? ", tkt_ctime = coalesce(tkt_ctime, ?1)" : "");
    add_value(&update, value_real(change->date));
    for (size_t i = 0; i < change->is.field_count; i++) {
        const struct artifact_field *field = &change->is.fields[i];
        const struct column *column = column_of(replay, field);
        if (!column || !column->is_in_ticket)
            continue;
        add_value(&update, value_string(field->value));
        if (*field->name == '+') {
            ibid_buffer_printf(&update.sql, ", %s = coalesce(%s, '') || ?", column->quoted, column->quoted);
            continue;
        }
        ibid_buffer_printf(&update.sql, ", %s = ?", column->quoted);
        char *name = ibid_format("baseline for %s", column->name);
        const struct column *baseline = column_named(replay, name);
        if (baseline && baseline->is_in_ticket) {
            ibid_buffer_printf(&update.sql, ", %s = ?", baseline->quoted);
            add_value(&update, value_integer(change->rid));
        }
        free(name);
    }
    run(replay, &update);
}

static bool add_to_change(struct statement *insert, struct column *column, struct value value)
{
    if (!column || !column->is_in_changes || value.type == SQLITE_NULL)
        return false;
    ibid_buffer_printf(&insert->sql, ", %s", column->quoted);
    add_value(insert, value);
    column->is_set = true;
    return true;
}

/* A column that both tables have, and the change leaves alone, is copied from the ticket. */
static bool insert_change(struct replay *replay, const struct parsed *change)
{
    struct statement insert = {0};
    struct ibid_buffer copied = {0};

    ibid_buffer_printf(&insert.sql, "INSERT INTO ticketchng(tkt_id, tkt_mtime");
    size_t count = add_to_change(&insert, column_named(replay, "tkt_rid"), value_integer(change->rid));
    count += add_to_change(&insert, column_named(replay, "tkt_user"), value_string(change->is.user));
    for (const struct artifact_field *field = change->is.fields;
         field < change->is.fields + change->is.field_count; field++)
        count += add_to_change(&insert, column_of(replay, field), value_string(field->value));
    if (!count) {
        ibid_buffer_free(&insert.sql);
        return false;
    }
    for (size_t i = 0; i < replay->column_count; i++) {
        struct column *column = &replay->columns[i];
        if (is_field(column) && column->is_in_ticket && column->is_in_changes && !column->is_set)
            ibid_buffer_printf(&copied, ", %s", column->quoted);
        column->is_set = false;
    }
    ibid_buffer_add(&insert.sql, ibid_buffer_span(&copied));
    ibid_buffer_printf(&insert.sql, ") SELECT tkt_id, tkt_mtime");
    while (count--)
        ibid_buffer_printf(&insert.sql, ", ?");
    ibid_buffer_add(&insert.sql, ibid_buffer_span(&copied));
    ibid_buffer_printf(&insert.sql, " FROM ticket");
    run(replay, &insert);
    ibid_buffer_free(&copied);
    return true;
}

/* The caller frees it. */
static char *mimetype_of(struct replay *replay, const struct parsed *change, bool has_change_row)
{
    const struct column *column = column_named(replay, "mimetype");

    if (column && column->is_generated && column->is_in_changes && has_change_row)
        return db_string(replay->db, "SELECT mimetype FROM ticketchng WHERE tkt_id = ?1 AND tkt_mtime = ?2",
                         replay->row, change->date);
    if (column && column->is_generated && column->is_in_ticket)
        return db_string(replay->db, "SELECT mimetype FROM ticket WHERE tkt_id = ?1", replay->row);
    for (size_t i = 0; column && i < change->is.field_count; i++)
        if (column_of(replay, &change->is.fields[i]) == column)
            return ibid_format("%s", change->is.fields[i].value);
    return NULL;
}

/* A link counts while its text can still be seen, which in `ticketchng` is for good. */
static void gather_links(struct replay *replay, const struct parsed *change, const char *mimetype)
{
    struct ibid_buffer targets = {0};

    for (size_t i = 0; i < change->is.field_count; i++) {
        const struct artifact_field *field = &change->is.fields[i];
        struct column *column = column_of(replay, field);
        if (!column)
            continue;
        if (!column->is_in_changes && *field->name != '+')
            column->links.size = 0;
        targets.size = 0;
        links_find(field->value, mimetype, &targets);
        for (size_t at = 0; at < targets.size; at += sizeof(struct hash)) {
            const struct link link = {hash_from(ibid_span_of(targets.data + at)), change->rid, change->date};
            ibid_buffer_add(&column->links, ibid_span(&link, sizeof link));
        }
    }
    ibid_buffer_free(&targets);
}

/* The caller frees it. Fossil takes the name of no column for the text itself. */
static char *present_value(struct replay *replay, const char *name)
{
    for (size_t i = 0; i < replay->column_count; i++) {
        const struct column *column = &replay->columns[i];
        if (!column->is_in_ticket || sqlite3_stricmp(column->name, name) != 0)
            continue;
        char *sql = ibid_format("SELECT %s FROM ticket WHERE tkt_id = ?1", column->quoted);
        char *value = db_string(replay->db, sql, replay->row);
        free(sql);
        return value;
    }
    return ibid_format("%s", name);
}

static void put_event(struct replay *replay, const struct parsed *change, bool is_first)
{
    char *title = present_value(replay, replay->title_column);
    const char *id = change->is.id, *new_status = NULL;
    const size_t count = change->is.field_count;
    struct ibid_buffer comment = {0}, brief = {0};

    for (size_t i = 0; i < count; i++)
        if (strcmp(change->is.fields[i].name, replay->status_column) == 0)
            new_status = change->is.fields[i].value;
    if (is_first) {
        describe(replay->linker, &comment, "New ticket [%l] <i>%h</i>.", id, title);
        describe(replay->linker, &brief, "New ticket [%l].", id);
    } else if (new_status) {
        describe(replay->linker, &comment, "%h ticket [%l]: <i>%h</i>", new_status, id, title);
        if (count > 1)
            ibid_buffer_printf(&comment, " plus %zu other change%s", count - 1, count == 2 ? "" : "s");
        describe(replay->linker, &brief, "%h ticket [%l].", new_status, id);
    } else {
        char *status = present_value(replay, replay->status_column);
        describe(replay->linker, &comment, "Ticket [%l] <i>%h</i> status still %h", id, title, status);
        ibid_buffer_printf(&comment, " with %zu other change%s", count, count == 1 ? "" : "s");
        describe(replay->linker, &brief, "Ticket [%l]", id);
        ibid_buffer_printf(&brief, ": %zu change%s", count, count == 1 ? "" : "s");
        free(status);
    }
    event_put(replay->linker, change, "t", value_text(ibid_buffer_span(&comment)));
    db_run(replay->db, "UPDATE event SET tagid = ?2, brief = ?3 WHERE objid = ?1", change->rid, replay->tag,
           ibid_buffer_span(&brief));
    ibid_buffer_free(&comment);
    ibid_buffer_free(&brief);
    free(title);
}

/* It keeps its row id, by which Fossil's search index knows it. */
static void start_afresh(struct replay *replay, const char *id)
{
    struct db *db = replay->db;
    const int64_t row = db_integer(db, "SELECT tkt_id FROM ticket WHERE tkt_uuid = ?1", id);

    if (row && db_has_table(db, "ticketchng"))
        db_run(db, "DELETE FROM ticketchng WHERE tkt_id = ?1", row);
    db_run(db, "DELETE FROM ticket WHERE tkt_id = ?1", row);
    db_run(db, "INSERT INTO ticket(tkt_id, tkt_uuid, tkt_mtime) VALUES(nullif(?1, 0), ?2, 0)", row, id);
    replay->row = sqlite3_last_insert_rowid(db->handle);
}

static void replay_ticket(struct replay *replay)
{
    struct ids changes = {0};

    ids_add_rows(&changes, db_query(replay->db,
                                    "SELECT rid FROM tagxref WHERE tagid = ?1"
                                    "  ORDER BY mtime, " REBUILD_RANK("tagxref.rid"),
                                    replay->tag));
    replay->row = 0;
    for (size_t i = 0; i < changes.count; i++) {
        const struct parsed *change = linker_read(replay->linker, changes.items[i]);
        if (!change || change->is.type != ARTIFACT_TICKET)
            continue;
        if (!replay->row)
            start_afresh(replay, change->is.id);
        db_run(replay->db, "DELETE FROM backlink WHERE srctype = ?1 AND srcid = ?2", FROM_TICKET,
               change->rid);
        update_ticket(replay, change);
        char *mimetype = mimetype_of(replay, change, insert_change(replay, change));
        gather_links(replay, change, mimetype);
        free(mimetype);
        put_event(replay, change, i == 0);
    }
    for (size_t i = 0; i < replay->column_count; i++) {
        struct ibid_buffer *links = &replay->columns[i].links;
        for (size_t at = 0; at < links->size; at += sizeof(struct link)) {
            const struct link *link = (void *)(links->data + at);
            backlink_add(replay->linker, link->target.hex, FROM_TICKET, link->rid, link->date);
        }
        ibid_buffer_free(links);
    }
    if (replay->row)
        search_enqueue(replay->linker, "t", replay->row, NULL);
    attachments_unsettle(replay->linker, replay->tag);
    ids_free(&changes);
}

static char *setting_or(struct repo *repo, const char *name, const char *usual)
{
    char *value = repo_setting(repo, name);
    return value ? value : ibid_format("%s", usual);
}

void tickets_settle(struct linker *linker)
{
    struct replay replay = {.linker = linker, .db = linker->db};

    ids_sort(&linker->tickets);
    if (linker->tickets.count && db_has_table(linker->db, "ticket")) {
        read_columns(&replay);
        replay.title_column = setting_or(linker->repo, "ticket-title-expr", "title");
        replay.status_column = setting_or(linker->repo, "ticket-status-column", "status");
        for (size_t i = 0; i < linker->tickets.count; i++) {
            replay.tag = linker->tickets.items[i];
            replay_ticket(&replay);
        }
    }
    for (size_t i = 0; i < replay.column_count; i++) {
        free(replay.columns[i].name);
        free(replay.columns[i].quoted);
    }
    free(replay.columns);
    free(replay.title_column);
    free(replay.status_column);
    ids_free(&linker->tickets);
}
