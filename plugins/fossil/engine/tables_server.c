/* Takes the schemas and rows that the login may write, and answers the client's questions. */
#include "engine/tables.h"
#include "format/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Listing a range of more rows costs several times as much as summarising its parts. */
enum { MOST_LISTED = 32 };

struct tables_server {
    bool is_announced;
    bool is_opening;
    struct ibid_span summary; /* of the client's tables, in its opening request */

    size_t schema_count;
    struct ibid_span refused[MAX_TABLES]; /* the names of tables whose schemas were refused */
    size_t refused_count;

    struct card *questions;
    size_t question_count;
    struct table table; /* the last that was named */
};

static bool is_question(const struct card *card)
{
    return card->kind == CARD_XGIMME || card_is_pragma(card, "xtable-schema") ||
           card_is_pragma(card, "xtable-compare") || card_is_pragma(card, "xtable-rows");
}

/* One refusal spoils nothing else, as an `error` card would. `key` may be NULL. */
static void refuse(struct session *session, const char *pragma, struct ibid_span table,
                   const struct ibid_error *why, const char *key)
{
    ibid_buffer_printf(session->out, "pragma %s %.*s ", pragma, (int)MIN(table.size, MAX_TABLE_NAME),
                       table.data);
    escape(ibid_span_of(why->text), session->out);
    ibid_buffer_printf(session->out, "%s%s\n", key ? " " : "", key ? key : "");
}

static bool is_refused(const struct tables_server *server, struct ibid_span name)
{
    for (size_t i = 0; i < server->refused_count; i++)
        if (ibid_span_equal(server->refused[i], name))
            return true;
    return false;
}

static bool may_push(const struct session *session, struct ibid_error *why)
{
    return session->pushes || ibid_fail(why, "not authorized to write");
}

static bool take_schema(struct session *session, struct tables_server *server, const struct card *card)
{
    struct table table;
    struct ibid_error why;

    if (++server->schema_count > MAX_TABLES)
        return ibid_fail(&session->error, "a request may have at most %d schemas", MAX_TABLES);
    if (!may_push(session, &why) || !read_schema_card(card, &table, &why) ||
        !table_define(&session->repo->db, &table, &why)) {
        refuse(session, "xschema-refused", card->words[0], &why, NULL);
        server->refused[server->refused_count++] = card->words[0];
    }
    return true;
}

static bool control(struct session *session, void *state, const struct card *card)
{
    struct tables_server *server = state;

    if (card_is_pragma(card, "xtables") && !server->is_announced) {
        server->is_announced = ibid_span_is(card->words[1], TABLES_PROTOCOL);
        server->is_opening = card->count > 2;
        server->summary = card->words[2];
        return true;
    }
    if (!server->is_announced && (card->kind == CARD_SCHEMA || card_is_row(card) || is_question(card)))
        return ibid_fail(&session->error, "table cards must follow pragma xtables " TABLES_PROTOCOL);
    return card->kind != CARD_SCHEMA || take_schema(session, server, card);
}

/* Whether the login may put `row` in place of `old`, which is NULL for a new row. An administrator speaks for
 * every owner, as a hub that relays rows must. */
static bool may_write(const struct session *session, const struct table *table, const struct row *row,
                      const struct stamp *old, struct ibid_error *why)
{
    const char *user = session->user;
    const bool is_admin = session->rights & RIGHT_ADMIN;

    if (!table_has_owners(table))
        return true;
    if (old && !stamps_share_owner(&row->stamp, old))
        return (is_admin && stamp_compare(&row->stamp, old) > 0) ||
               ibid_fail(why, "it belongs to %s", old->owner);
    if (!user)
        return ibid_fail(why, "writing it takes a login");
    return is_admin || strcmp(user, row->stamp.owner) == 0 ||
           (!old && table->conflict == CONFLICT_OWNER_WRITE) ||
           ibid_fail(why, "it belongs to %s, and the login is %s", row->stamp.owner, user);
}

static void judge_row(struct session *session, const struct table *table, const struct row *row)
{
    struct db *db = &session->repo->db;
    struct stamp old;
    struct ibid_error why;
    const bool is_known = table_stamp(db, table->name, row->key.hex, &old);
    const bool is_contested = is_known && !stamps_share_owner(&row->stamp, &old);

    if (is_known && !is_contested && stamp_compare(&row->stamp, &old) <= 0)
        return;
    if (may_write(session, table, row, is_known ? &old : NULL, &why)) {
        table_store(db, table, row);
        session->tally->rows.received++;
        return;
    }
    blame_row(row, table, &why);
    refuse(session, "xrow-refused", ibid_span_of(table->name), &why, is_contested ? row->key.hex : NULL);
}

static void take_row(struct session *session, struct tables_server *server, const struct card *card)
{
    struct row row = {0};
    struct ibid_error why = {"there is no such table"};

    if (may_push(session, &why) && table_switch(&session->repo->db, card->words[0], &server->table) &&
        read_row_card(card, &server->table, &row, &why))
        judge_row(session, &server->table, &row);
    else
        refuse(session, "xrow-refused", card->words[0], &why, NULL);
    row_free(&row);
}

static bool take(struct session *session, void *state, const struct card *card)
{
    struct tables_server *server = state;

    if (card_is_row(card) && !is_refused(server, card->words[0]))
        take_row(session, server, card);
    if (!is_question(card) || server->question_count == MAX_QUESTIONS)
        return true;
    if (!server->questions)
        server->questions = ibid_resize(NULL, MAX_QUESTIONS, sizeof *card);
    server->questions[server->question_count++] = *card;
    return true;
}

/* Each of these three adds an answer to the reply, and to `ending` what its last card is to say. */

static void list_range(struct session *session, struct range range, struct ibid_buffer *ending)
{
    struct ibid_buffer *out = session->out;
    struct version version;

    for (struct query query = range_stamps(&session->repo->db, range); version_next(&query, &version);) {
        ibid_buffer_printf(out, "xigot %s %s %" PRId64 " %s%s", range.table, version.key.hex,
                           version.stamp.mtime, version.stamp.digest, version.stamp.owner[0] ? " " : "");
        escape(ibid_span_of(version.stamp.owner), out);
        ibid_buffer_add_byte(out, '\n');
    }
    ibid_buffer_printf(ending, " listed");
}

static void divide_range(struct session *session, struct range range, struct ibid_buffer *ending)
{
    ibid_buffer_printf(ending, " parts ");
    for (unsigned part = 0; part < RANGE_PARTS; part++) {
        const struct hash prefix = prefix_part(range.prefix, part);
        const struct range narrower = {range.table, prefix.hex, NULL};
        ibid_buffer_printf(ending, "%s", range_summary(&session->repo->db, narrower).hex);
    }
}

static void send_range(struct session *session, struct range range, struct ibid_buffer *ending)
{
    struct query query = range_versions(&session->repo->db, range);
    struct hash last = {0};

    for (struct version version; version_next(&query, &version); last = version.key) {
        if (last.hex[0] && session_is_full(session)) {
            ibid_buffer_printf(ending, " until %s", last.hex);
            break;
        }
        put_row_card(session, range.table, &version);
    }
    query_end(&query);
}

static bool is_part_of_key(struct ibid_span word)
{
    return !word.size || (word.size <= SHA1_DIGITS && is_hex(word));
}

static bool answer_range(struct session *session, const char *table, const struct card *card,
                         struct ibid_buffer *ending)
{
    struct ibid_span pattern = card->words[2];
    struct ibid_span digits;

    if (!ibid_span_cut(&pattern, '*', &digits) || !is_part_of_key(digits) || !is_part_of_key(card->words[3]))
        return ibid_fail(&session->error, "bad command: a range of table %s is malformed", table);
    const struct hash prefix = hash_from(digits);
    const struct hash after = hash_from(card->words[3]);
    const struct range range = {table, prefix.hex, after.hex};
    if (card_is_pragma(card, "xtable-rows"))
        send_range(session, range, ending);
    else if (range_count(&session->repo->db, range, MOST_LISTED + 1) > MOST_LISTED)
        divide_range(session, range, ending);
    else
        list_range(session, range, ending);
    return true;
}

static bool answer(struct session *session, struct tables_server *server, const struct card *card)
{
    const struct ibid_span name = card->words[card->kind == CARD_PRAGMA];
    struct table *table = &server->table;
    struct ibid_buffer ending = {0};

    if (!is_refused(server, name) && table_switch(&session->repo->db, name, table)) {
        if (card->kind == CARD_XGIMME)
            put_row_by_key(session, table->name, hash_from(card->words[1]).hex);
        else if (card_is_pragma(card, "xtable-schema")) {
            if (!ibid_span_is(card->words[2], table_fingerprint(table).hex))
                put_schema_card(session, table);
        } else if (!answer_range(session, table->name, card, &ending))
            return false;
    }
    ibid_buffer_printf(session->out, "pragma xtable-done%.*s\n", IBID_SPAN_ARGS(ibid_buffer_span(&ending)));
    ibid_buffer_free(&ending);
    return true;
}

static void put_table_hashes(struct session *session, const struct tables_server *server)
{
    struct db *db = &session->repo->db;

    if (server->is_announced && ibid_span_is(server->summary, tables_summary(db).hex))
        return;
    ibid_buffer_printf(session->out, "pragma xtables " TABLES_PROTOCOL "\n");
    for (struct table table = {0}; server->is_announced && table_next(db, &table);)
        ibid_buffer_printf(session->out, "pragma xtable-hash %s %s %s\n", table.name,
                           range_summary(db, (struct range){.table = table.name}).hex,
                           table_fingerprint(&table).hex);
}

static bool write_reply(struct session *session, void *state)
{
    struct tables_server *server = state;

    if (!(session->rights & (RIGHT_READ | RIGHT_CLONE)))
        return !server->question_count || ibid_fail(&session->error, "not authorized to read");
    if (server->is_opening)
        put_table_hashes(session, server);
    /* Two always fit: one of them may only check the schema for the other. */
    for (size_t i = 0; i < server->question_count && (i < 2 || !session_is_full(session)); i++)
        if (!answer(session, server, &server->questions[i]))
            return false;
    return true;
}

static void free_session(void *state)
{
    free(((struct tables_server *)state)->questions);
}

const struct subprotocol tables_server = {.state_size = sizeof(struct tables_server),
                                          .control = control,
                                          .take = take,
                                          .write = write_reply,
                                          .free = free_session};
