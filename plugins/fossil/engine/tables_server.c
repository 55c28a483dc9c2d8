/* Takes the schemas and rows that the login may write, and answers the client's questions. */
#include "engine/tables.h"
#include "format/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Listing a range of more rows costs several times as much as summarising its parts. */
enum { MOST_LISTED = 32 };

struct session {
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
static void refuse(struct conversation *conversation, const char *pragma, struct ibid_span table,
                   const struct ibid_error *why, const char *key)
{
    ibid_buffer_printf(conversation->out, "pragma %s %.*s ", pragma, (int)MIN(table.size, MAX_TABLE_NAME),
                       table.data);
    escape(ibid_span_of(why->text), conversation->out);
    ibid_buffer_printf(conversation->out, "%s%s\n", key ? " " : "", key ? key : "");
}

static bool is_refused(const struct session *session, struct ibid_span name)
{
    for (size_t i = 0; i < session->refused_count; i++)
        if (ibid_span_equal(session->refused[i], name))
            return true;
    return false;
}

static bool may_push(const struct conversation *conversation, struct ibid_error *why)
{
    return conversation->pushes || ibid_fail(why, "not authorized to write");
}

static bool take_schema(struct conversation *conversation, struct session *session, const struct card *card)
{
    struct table table;
    struct ibid_error why;

    if (++session->schema_count > MAX_TABLES)
        return ibid_fail(&conversation->error, "a request may have at most %d schemas", MAX_TABLES);
    if (!may_push(conversation, &why) || !read_schema_card(card, &table, &why) ||
        !table_define(&conversation->repo->db, &table, &why)) {
        refuse(conversation, "xschema-refused", card->words[0], &why, NULL);
        session->refused[session->refused_count++] = card->words[0];
    }
    return true;
}

static bool control(struct conversation *conversation, void *state, const struct card *card)
{
    struct session *session = state;

    if (card_is_pragma(card, "xtables") && !session->is_announced) {
        session->is_announced = ibid_span_is(card->words[1], TABLES_PROTOCOL);
        session->is_opening = card->count > 2;
        session->summary = card->words[2];
        return true;
    }
    if (!session->is_announced && (card->kind == CARD_SCHEMA || card_is_row(card) || is_question(card)))
        return ibid_fail(&conversation->error, "table cards must follow pragma xtables " TABLES_PROTOCOL);
    return card->kind != CARD_SCHEMA || take_schema(conversation, session, card);
}

/* Whether the login may put `row` in place of `old`, which is NULL for a new row. An administrator speaks for
 * every owner, as a hub that relays rows must. */
static bool may_write(const struct conversation *conversation, const struct table *table,
                      const struct row *row, const struct stamp *old, struct ibid_error *why)
{
    const char *user = conversation->user;
    const bool is_admin = conversation->rights & RIGHT_ADMIN;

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

static void judge_row(struct conversation *conversation, const struct table *table, const struct row *row)
{
    struct db *db = &conversation->repo->db;
    struct stamp old;
    struct ibid_error why;
    const bool is_known = table_stamp(db, table->name, row->key.hex, &old);
    const bool is_contested = is_known && !stamps_share_owner(&row->stamp, &old);

    if (is_known && !is_contested && stamp_compare(&row->stamp, &old) <= 0)
        return;
    if (may_write(conversation, table, row, is_known ? &old : NULL, &why)) {
        table_store(db, table, row);
        conversation->tally->rows.received++;
        return;
    }
    blame_row(row, table, &why);
    refuse(conversation, "xrow-refused", ibid_span_of(table->name), &why, is_contested ? row->key.hex : NULL);
}

static void take_row(struct conversation *conversation, struct session *session, const struct card *card)
{
    struct row row = {0};
    struct ibid_error why = {"there is no such table"};

    if (may_push(conversation, &why) &&
        table_switch(&conversation->repo->db, card->words[0], &session->table) &&
        read_row_card(card, &session->table, &row, &why))
        judge_row(conversation, &session->table, &row);
    else
        refuse(conversation, "xrow-refused", card->words[0], &why, NULL);
    row_free(&row);
}

static bool take(struct conversation *conversation, void *state, const struct card *card)
{
    struct session *session = state;

    if (card_is_row(card) && !is_refused(session, card->words[0]))
        take_row(conversation, session, card);
    if (!is_question(card) || session->question_count == MAX_QUESTIONS)
        return true;
    if (!session->questions)
        session->questions = ibid_resize(NULL, MAX_QUESTIONS, sizeof *card);
    session->questions[session->question_count++] = *card;
    return true;
}

/* Each of these three adds an answer to the reply, and to `ending` what its last card is to say. */

static void list_range(struct conversation *conversation, struct range range, struct ibid_buffer *ending)
{
    struct ibid_buffer *out = conversation->out;
    struct version version;

    for (struct query query = range_stamps(&conversation->repo->db, range); version_next(&query, &version);) {
        ibid_buffer_printf(out, "xigot %s %s %" PRId64 " %s%s", range.table, version.key.hex,
                           version.stamp.mtime, version.stamp.digest, version.stamp.owner[0] ? " " : "");
        escape(ibid_span_of(version.stamp.owner), out);
        ibid_buffer_add_byte(out, '\n');
    }
    ibid_buffer_printf(ending, " listed");
}

static void divide_range(struct conversation *conversation, struct range range, struct ibid_buffer *ending)
{
    ibid_buffer_printf(ending, " parts ");
    for (unsigned part = 0; part < RANGE_PARTS; part++) {
        const struct hash prefix = prefix_part(range.prefix, part);
        const struct range narrower = {range.table, prefix.hex, NULL};
        ibid_buffer_printf(ending, "%s", range_summary(&conversation->repo->db, narrower).hex);
    }
}

static void send_range(struct conversation *conversation, struct range range, struct ibid_buffer *ending)
{
    struct query query = range_versions(&conversation->repo->db, range);
    struct hash last = {0};

    for (struct version version; version_next(&query, &version); last = version.key) {
        if (last.hex[0] && conversation_is_full(conversation)) {
            ibid_buffer_printf(ending, " until %s", last.hex);
            break;
        }
        put_row_card(conversation, range.table, &version);
    }
    query_end(&query);
}

static bool is_part_of_key(struct ibid_span word)
{
    return !word.size || (word.size <= SHA1_DIGITS && is_hex(word));
}

static bool answer_range(struct conversation *conversation, const char *table, const struct card *card,
                         struct ibid_buffer *ending)
{
    struct ibid_span pattern = card->words[2];
    struct ibid_span digits;

    if (!ibid_span_cut(&pattern, '*', &digits) || !is_part_of_key(digits) || !is_part_of_key(card->words[3]))
        return ibid_fail(&conversation->error, "bad command: a range of table %s is malformed", table);
    const struct hash prefix = hash_from(digits);
    const struct hash after = hash_from(card->words[3]);
    const struct range range = {table, prefix.hex, after.hex};
    if (card_is_pragma(card, "xtable-rows"))
        send_range(conversation, range, ending);
    else if (range_count(&conversation->repo->db, range, MOST_LISTED + 1) > MOST_LISTED)
        divide_range(conversation, range, ending);
    else
        list_range(conversation, range, ending);
    return true;
}

static bool answer(struct conversation *conversation, struct session *session, const struct card *card)
{
    const struct ibid_span name = card->words[card->kind == CARD_PRAGMA];
    struct table *table = &session->table;
    struct ibid_buffer ending = {0};

    if (!is_refused(session, name) && table_switch(&conversation->repo->db, name, table)) {
        if (card->kind == CARD_XGIMME)
            put_row_by_key(conversation, table->name, hash_from(card->words[1]).hex);
        else if (card_is_pragma(card, "xtable-schema")) {
            if (!ibid_span_is(card->words[2], table_fingerprint(table).hex))
                put_schema_card(conversation, table);
        } else if (!answer_range(conversation, table->name, card, &ending))
            return false;
    }
    ibid_buffer_printf(conversation->out, "pragma xtable-done%.*s\n",
                       IBID_SPAN_ARGS(ibid_buffer_span(&ending)));
    ibid_buffer_free(&ending);
    return true;
}

static void survey(struct conversation *conversation, const struct session *session)
{
    struct db *db = &conversation->repo->db;

    if (session->is_announced && ibid_span_is(session->summary, tables_summary(db).hex))
        return;
    ibid_buffer_printf(conversation->out, "pragma xtables " TABLES_PROTOCOL "\n");
    for (struct table table = {0}; session->is_announced && table_next(db, &table);)
        ibid_buffer_printf(conversation->out, "pragma xtable-hash %s %s %s\n", table.name,
                           range_summary(db, (struct range){.table = table.name}).hex,
                           table_fingerprint(&table).hex);
}

static bool write_reply(struct conversation *conversation, void *state)
{
    struct session *session = state;

    if (!(conversation->rights & (RIGHT_READ | RIGHT_CLONE)))
        return !session->question_count || ibid_fail(&conversation->error, "not authorized to read");
    if (session->is_opening)
        survey(conversation, session);
    /* Two always fit: one of them may only check the schema for the other. */
    for (size_t i = 0; i < session->question_count && (i < 2 || !conversation_is_full(conversation)); i++)
        if (!answer(conversation, session, &session->questions[i]))
            return false;
    return true;
}

static void free_session(void *state)
{
    free(((struct session *)state)->questions);
}

const struct topic tables_server = {.state_size = sizeof(struct session),
                                    .control = control,
                                    .take = take,
                                    .write = write_reply,
                                    .free = free_session};
