/* Carries out the plan, round by round, and feeds it the server's answers. */
#include "engine/tables_plan.h"
#include "format/escape.h"

#include <sys/param.h>

enum { MOST_NOTES = 20 };

struct tables_client {
    struct plan plan;
    bool is_listing_tables; /* this reply names the server's tables */
    struct tasks asked;     /* the last request's questions that have no answer yet */
    size_t answer_count;
    size_t offer_count; /* in the last request: no more than these can be refused */
    struct table table; /* the last that was named in this transaction */

    size_t note_count, trouble_count;
    struct ibid_error first_trouble;
};

/* The text may be another's, so its control characters go. */
static void note(struct tables_client *client, const char *table, struct ibid_error *text)
{
    ibid_fail(text, "table %s: %s", table, text->text);
    for (char *c = text->text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    if (client->note_count++ < MOST_NOTES)
        ibid_buffer_printf(&client->plan.session->notes, "%s\n", text->text);
}

static void trouble(struct tables_client *client, const char *table, struct ibid_error *why)
{
    note(client, table, why);
    if (!client->trouble_count++)
        client->first_trouble = *why;
}

static void give_up(struct tables_client *client, struct planned_table *planned, struct ibid_error *why)
{
    ibid_fail(why, "not synced: %s", why->text);
    trouble(client, planned->name, why);
    planned->is_given_up = true;
}

static void unescape_into(struct ibid_span word, char *zeroed, size_t most)
{
    struct ibid_buffer text = {0};

    unescape(word, &text);
    if (text.size)
        memcpy(zeroed, text.data, MIN(text.size, most));
    ibid_buffer_free(&text);
}

static void take_refusal(struct tables_client *client, const struct card *card)
{
    struct planned_table *planned = plan_table(&client->plan, card->words[1]);
    struct ibid_error why = {0};

    if (!planned || planned->is_given_up)
        return;
    unescape_into(card->words[2], why.text, sizeof why.text - 1);
    ibid_fail(&why, "the server refuses: %s", why.text);
    if (card_is_pragma(card, "xschema-refused")) {
        give_up(client, planned, &why);
        return;
    }
    trouble(client, planned->name, &why);
    /* Someone else has the row there. Keeping ours would only have it refused at every sync. */
    if (client->offer_count && is_hash(card->words[3]) && plan_pulls(&client->plan)) {
        client->offer_count--;
        tasks_add(&client->plan.tasks,
                  (struct task){.planned = planned, .kind = TASK_YIELD, .prefix = hash_from(card->words[3])});
    }
}

static void take_schema(struct tables_client *client, const struct card *card)
{
    struct planned_table *planned = plan_table(&client->plan, card->words[0]);
    struct table table;
    struct ibid_error why;

    if (planned && !planned->is_given_up && plan_pulls(&client->plan) &&
        !(read_schema_card(card, &table, &why) &&
          table_define(&client->plan.session->repo->db, &table, &why)))
        give_up(client, planned, &why);
}

static bool control(struct session *session, void *state, const struct card *card)
{
    struct tables_client *client = state;

    if (card_is_pragma(card, "xtables") && session->round == 1) {
        client->is_listing_tables = ibid_span_is(card->words[1], TABLES_PROTOCOL);
        if (!client->is_listing_tables)
            ibid_fail(&session->shortfall, "tables are not synced: the server has another protocol for them");
    } else if (card_is_pragma(card, "xtable-hash") && client->is_listing_tables) {
        plan_their_table(&client->plan, card->words[1], card->words[2], card->words[3]);
    } else if (card_is_pragma(card, "xschema-refused") || card_is_pragma(card, "xrow-refused")) {
        take_refusal(client, card);
    } else if (card->kind == CARD_SCHEMA) {
        take_schema(client, card);
    }
    return true;
}

/* The server has vouched for the owner. */
static void weigh_row(struct tables_client *client, const struct row *row, bool yields)
{
    struct session *session = client->plan.session;
    const struct table *table = &client->table;
    struct stamp old;
    const bool is_known = table_stamp(&session->repo->db, table->name, row->key.hex, &old);
    const bool is_contested = is_known && !stamps_share_owner(&row->stamp, &old);

    if (is_known && stamp_compare(&row->stamp, &old) <= 0 && !(yields && is_contested))
        return;
    table_store(&session->repo->db, table, row);
    session->tally->rows.received++;
    if (is_contested) {
        struct ibid_error text;
        ibid_fail(&text, "%s's replaces %s's", row->stamp.owner, old.owner);
        blame_row(row, table, &text);
        note(client, table->name, &text);
    }
}

static void take_row(struct tables_client *client, const struct task *question, const struct card *card)
{
    struct row row = {0};
    struct ibid_error why = {"a row came without its schema"};

    if (table_switch(&client->plan.session->repo->db, card->words[0], &client->table) &&
        read_row_card(card, &client->table, &row, &why))
        weigh_row(client, &row, question->kind == TASK_YIELD);
    else
        trouble(client, question->planned->name, &why);
    row_free(&row);
}

static void take_stamp(struct tables_client *client, const struct task *question, const struct card *card)
{
    struct stamp stamp = {.mtime = card->numbers[2]};

    unescape_into(card->words[3], stamp.digest, DIGEST_DIGITS);
    unescape_into(card->words[4], stamp.owner, MAX_OWNER_SIZE);
    plan_their_row(&client->plan, question, hash_from(card->words[1]), &stamp);
}

static void end_answer(struct tables_client *client, const struct card *card)
{
    const struct ibid_span how = card->words[1];
    const struct ibid_span detail = card->words[2];
    struct task task;

    if (!tasks_take(&client->asked, &task))
        return;
    client->answer_count++;
    client->plan.session->has_progressed |= task.kind != TASK_RECHECK;
    if (task.planned->is_given_up)
        return;
    if (task.kind == TASK_COMPARE && ibid_span_is(how, "listed")) {
        plan_our_rows(&client->plan, &task);
    } else if (task.kind == TASK_COMPARE && ibid_span_is(how, "parts") &&
               detail.size == (size_t)RANGE_PARTS * SUMMARY_DIGITS && strlen(task.prefix.hex) < SHA1_DIGITS) {
        plan_parts(&client->plan, &task, detail);
    } else if (task.kind == TASK_FETCH && ibid_span_is(how, "until") && is_hash(detail) &&
               strcmp(hash_from(detail).hex, task.after.hex) > 0) {
        task.after = hash_from(detail);
        tasks_add(&client->plan.tasks, task);
    }
}

/* Whether a card that names a row belongs in the answer to `question`. */
static bool is_about(const struct card *card, const struct task *question)
{
    return question && !question->planned->is_given_up &&
           ibid_span_is(card->words[0], question->planned->name) &&
           ibid_span_starts_with(card->words[1], question->prefix.hex);
}

static bool take(struct session *session, void *state, const struct card *card)
{
    struct tables_client *client = state;
    const struct task *question = tasks_first(&client->asked);

    (void)session;
    if (card_is_pragma(card, "xtable-done"))
        end_answer(client, card);
    else if (card->kind == CARD_XIGOT && is_about(card, question) && question->kind == TASK_COMPARE)
        take_stamp(client, question, card);
    else if (card_is_row(card) && is_about(card, question) && plan_pulls(&client->plan))
        take_row(client, question, card);
    return true;
}

static void ask_schema(struct tables_client *client, struct planned_table *planned, enum task_kind kind)
{
    struct session *session = client->plan.session;
    const bool is_here = table_switch(&session->repo->db, ibid_span_of(planned->name), &client->table);
    const struct hash fingerprint = is_here ? table_fingerprint(&client->table) : (struct hash){"-"};

    if (kind == TASK_SCHEMA && is_here && session->pushes)
        put_schema_card(session, &client->table);
    ibid_buffer_printf(session->out, "pragma xtable-schema %s %s\n", planned->name, fingerprint.hex);
    planned->checked_round = session->round;
    tasks_add(&client->asked, (struct task){.planned = planned, .kind = kind});
}

static void perform(struct tables_client *client, const struct task *task)
{
    struct session *session = client->plan.session;
    const char *name = task->planned->name;

    if (task->kind == TASK_SCHEMA) {
        ask_schema(client, task->planned, TASK_SCHEMA);
        return;
    }
    if (task->kind == TASK_OFFER) {
        put_row_by_key(session, name, task->prefix.hex);
        client->offer_count++;
        session->has_progressed = true;
        return;
    }
    if (task->kind != TASK_COMPARE && task->planned->checked_round != session->round)
        ask_schema(client, task->planned, TASK_RECHECK);
    if (task->kind == TASK_COMPARE || task->kind == TASK_FETCH)
        ibid_buffer_printf(session->out, "pragma xtable-%s %s %s*%s%s\n",
                           task->kind == TASK_COMPARE ? "compare" : "rows", name, task->prefix.hex,
                           task->after.hex[0] ? " " : "", task->after.hex);
    else
        ibid_buffer_printf(session->out, "xgimme %s %s\n", name, task->prefix.hex);
    tasks_add(&client->asked, *task);
}

/* Takes back the questions that did not fit the reply. Returns how many are worth asking next. */
static size_t close_round(struct tables_client *client)
{
    const size_t room = tasks_first(&client->asked) ? 2 * client->answer_count + 1 : MAX_QUESTIONS;

    for (struct task task; tasks_take(&client->asked, &task);)
        if (task.kind != TASK_RECHECK)
            tasks_add(&client->plan.tasks, task);
    client->plan.listed.size = client->answer_count = client->offer_count = 0;
    if (client->is_listing_tables)
        plan_our_tables(&client->plan);
    client->is_listing_tables = false;
    return MIN(room, MAX_QUESTIONS);
}

static bool write_request(struct session *session, void *state)
{
    struct tables_client *client = state;
    bool is_first = true;
    struct task task;

    client->plan.session = session;
    if (session->round == 1 && (plan_pulls(&client->plan) || session->pushes))
        ibid_buffer_printf(session->out, "pragma xtables " TABLES_PROTOCOL " %s\n",
                           tables_summary(&session->repo->db).hex);
    for (size_t room = close_round(client);
         room && (is_first || !session_is_full(session)) && tasks_take(&client->plan.tasks, &task);) {
        if (task.planned->is_given_up || (task.kind == TASK_OFFER && !session->pushes))
            continue;
        if (is_first)
            ibid_buffer_printf(session->out, "pragma xtables " TABLES_PROTOCOL "\n");
        is_first = false;
        perform(client, &task);
        room -= task.kind != TASK_OFFER;
    }
    client->table.name[0] = '\0';
    return true;
}

static void finish(struct session *session, void *state)
{
    const struct tables_client *client = state;

    if (session->shortfall.text[0])
        return;
    if (client->trouble_count == 1)
        session->shortfall = client->first_trouble;
    else if (client->trouble_count)
        ibid_fail(&session->shortfall, "%zu rows or tables are not synced, the first being %s",
                  client->trouble_count, client->first_trouble.text);
}

static void free_client(void *state)
{
    struct tables_client *client = state;

    plan_free(&client->plan);
    ibid_buffer_free(&client->asked.items);
}

const struct subprotocol tables_client = {.state_size = sizeof(struct tables_client),
                                          .control = control,
                                          .take = take,
                                          .write = write_request,
                                          .finish = finish,
                                          .free = free_client};
