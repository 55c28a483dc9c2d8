/* Carries out the plan, round by round, and feeds it the server's answers. */
#include "engine/tables_plan.h"
#include "format/escape.h"

#include <sys/param.h>

enum { MOST_NOTES = 20 };

struct errand {
    struct plan plan;
    bool is_surveying;  /* this reply names the server's tables */
    struct tasks asked; /* the last request's questions that have no answer yet */
    size_t answer_count;
    size_t offer_count; /* in the last request: no more than these can be refused */
    struct table table; /* the last that was named in this transaction */

    size_t note_count, trouble_count;
    struct ibid_error first_trouble;
};

/* The text may be another's, so its control characters go. */
static void note(struct errand *errand, const char *table, struct ibid_error *text)
{
    ibid_fail(text, "table %s: %s", table, text->text);
    for (char *c = text->text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    if (errand->note_count++ < MOST_NOTES)
        ibid_buffer_printf(&errand->plan.conversation->notes, "%s\n", text->text);
}

static void trouble(struct errand *errand, const char *table, struct ibid_error *why)
{
    note(errand, table, why);
    if (!errand->trouble_count++)
        errand->first_trouble = *why;
}

static void give_up(struct errand *errand, struct subject *subject, struct ibid_error *why)
{
    ibid_fail(why, "not synced: %s", why->text);
    trouble(errand, subject->name, why);
    subject->is_given_up = true;
}

static void unescape_into(struct ibid_span word, char *zeroed, size_t most)
{
    struct ibid_buffer text = {0};

    unescape(word, &text);
    if (text.size)
        memcpy(zeroed, text.data, MIN(text.size, most));
    ibid_buffer_free(&text);
}

static void take_refusal(struct errand *errand, const struct card *card)
{
    struct subject *subject = plan_subject(&errand->plan, card->words[1]);
    struct ibid_error why = {0};

    if (!subject || subject->is_given_up)
        return;
    unescape_into(card->words[2], why.text, sizeof why.text - 1);
    ibid_fail(&why, "the server refuses: %s", why.text);
    if (card_is_pragma(card, "xschema-refused")) {
        give_up(errand, subject, &why);
        return;
    }
    trouble(errand, subject->name, &why);
    /* Someone else has the row there. Keeping ours would only have it refused at every sync. */
    if (errand->offer_count && is_hash(card->words[3]) && plan_pulls(&errand->plan)) {
        errand->offer_count--;
        tasks_add(&errand->plan.tasks,
                  (struct task){.subject = subject, .kind = TASK_YIELD, .prefix = hash_from(card->words[3])});
    }
}

static void take_schema(struct errand *errand, const struct card *card)
{
    struct subject *subject = plan_subject(&errand->plan, card->words[0]);
    struct table table;
    struct ibid_error why;

    if (subject && !subject->is_given_up && plan_pulls(&errand->plan) &&
        !(read_schema_card(card, &table, &why) &&
          table_define(&errand->plan.conversation->repo->db, &table, &why)))
        give_up(errand, subject, &why);
}

static bool control(struct conversation *conversation, void *state, const struct card *card)
{
    struct errand *errand = state;

    if (card_is_pragma(card, "xtables") && conversation->round == 1) {
        errand->is_surveying = ibid_span_is(card->words[1], TABLES_PROTOCOL);
        if (!errand->is_surveying)
            ibid_fail(&conversation->shortfall,
                      "tables are not synced: the server has another protocol for them");
    } else if (card_is_pragma(card, "xtable-hash") && errand->is_surveying) {
        plan_their_table(&errand->plan, card->words[1], card->words[2], card->words[3]);
    } else if (card_is_pragma(card, "xschema-refused") || card_is_pragma(card, "xrow-refused")) {
        take_refusal(errand, card);
    } else if (card->kind == CARD_SCHEMA) {
        take_schema(errand, card);
    }
    return true;
}

/* The server has vouched for the owner. */
static void weigh_row(struct errand *errand, const struct row *row, bool yields)
{
    struct conversation *conversation = errand->plan.conversation;
    const struct table *table = &errand->table;
    struct stamp old;
    const bool is_known = table_stamp(&conversation->repo->db, table->name, row->key.hex, &old);
    const bool is_contested = is_known && !stamps_share_owner(&row->stamp, &old);

    if (is_known && stamp_compare(&row->stamp, &old) <= 0 && !(yields && is_contested))
        return;
    table_store(&conversation->repo->db, table, row);
    conversation->tally->rows.received++;
    if (is_contested) {
        struct ibid_error text;
        ibid_fail(&text, "%s's replaces %s's", row->stamp.owner, old.owner);
        blame_row(row, table, &text);
        note(errand, table->name, &text);
    }
}

static void take_row(struct errand *errand, const struct task *question, const struct card *card)
{
    struct row row = {0};
    struct ibid_error why = {"a row came without its schema"};

    if (table_switch(&errand->plan.conversation->repo->db, card->words[0], &errand->table) &&
        read_row_card(card, &errand->table, &row, &why))
        weigh_row(errand, &row, question->kind == TASK_YIELD);
    else
        trouble(errand, question->subject->name, &why);
    row_free(&row);
}

static void take_stamp(struct errand *errand, const struct task *question, const struct card *card)
{
    struct stamp stamp = {.mtime = card->numbers[2]};

    unescape_into(card->words[3], stamp.digest, DIGEST_DIGITS);
    unescape_into(card->words[4], stamp.owner, MAX_OWNER_SIZE);
    plan_their_row(&errand->plan, question, hash_from(card->words[1]), &stamp);
}

static void end_answer(struct errand *errand, const struct card *card)
{
    const struct ibid_span how = card->words[1];
    const struct ibid_span detail = card->words[2];
    struct task task;

    if (!tasks_take(&errand->asked, &task))
        return;
    errand->answer_count++;
    errand->plan.conversation->has_progressed |= task.kind != TASK_RECHECK;
    if (task.subject->is_given_up)
        return;
    if (task.kind == TASK_COMPARE && ibid_span_is(how, "listed")) {
        plan_our_rows(&errand->plan, &task);
    } else if (task.kind == TASK_COMPARE && ibid_span_is(how, "parts") &&
               detail.size == (size_t)RANGE_PARTS * SUMMARY_DIGITS && strlen(task.prefix.hex) < SHA1_DIGITS) {
        plan_parts(&errand->plan, &task, detail);
    } else if (task.kind == TASK_FETCH && ibid_span_is(how, "until") && is_hash(detail) &&
               strcmp(hash_from(detail).hex, task.after.hex) > 0) {
        task.after = hash_from(detail);
        tasks_add(&errand->plan.tasks, task);
    }
}

/* Whether a card that names a row belongs in the answer to `question`. */
static bool is_about(const struct card *card, const struct task *question)
{
    return question && !question->subject->is_given_up &&
           ibid_span_is(card->words[0], question->subject->name) &&
           ibid_span_starts_with(card->words[1], question->prefix.hex);
}

static bool take(struct conversation *conversation, void *state, const struct card *card)
{
    struct errand *errand = state;
    const struct task *question = tasks_first(&errand->asked);

    (void)conversation;
    if (card_is_pragma(card, "xtable-done"))
        end_answer(errand, card);
    else if (card->kind == CARD_XIGOT && is_about(card, question) && question->kind == TASK_COMPARE)
        take_stamp(errand, question, card);
    else if (card_is_row(card) && is_about(card, question) && plan_pulls(&errand->plan))
        take_row(errand, question, card);
    return true;
}

static void ask_schema(struct errand *errand, struct subject *subject, enum task_kind kind)
{
    struct conversation *conversation = errand->plan.conversation;
    const bool is_here = table_switch(&conversation->repo->db, ibid_span_of(subject->name), &errand->table);
    const struct hash fingerprint = is_here ? table_fingerprint(&errand->table) : (struct hash){"-"};

    if (kind == TASK_SCHEMA && is_here && conversation->pushes)
        put_schema_card(conversation, &errand->table);
    ibid_buffer_printf(conversation->out, "pragma xtable-schema %s %s\n", subject->name, fingerprint.hex);
    subject->checked_round = conversation->round;
    tasks_add(&errand->asked, (struct task){.subject = subject, .kind = kind});
}

static void perform(struct errand *errand, const struct task *task)
{
    struct conversation *conversation = errand->plan.conversation;
    const char *name = task->subject->name;

    if (task->kind == TASK_SCHEMA) {
        ask_schema(errand, task->subject, TASK_SCHEMA);
        return;
    }
    if (task->kind == TASK_OFFER) {
        put_row_by_key(conversation, name, task->prefix.hex);
        errand->offer_count++;
        conversation->has_progressed = true;
        return;
    }
    if (task->kind != TASK_COMPARE && task->subject->checked_round != conversation->round)
        ask_schema(errand, task->subject, TASK_RECHECK);
    if (task->kind == TASK_COMPARE || task->kind == TASK_FETCH)
        ibid_buffer_printf(conversation->out, "pragma xtable-%s %s %s*%s%s\n",
                           task->kind == TASK_COMPARE ? "compare" : "rows", name, task->prefix.hex,
                           task->after.hex[0] ? " " : "", task->after.hex);
    else
        ibid_buffer_printf(conversation->out, "xgimme %s %s\n", name, task->prefix.hex);
    tasks_add(&errand->asked, *task);
}

/* Takes back the questions that did not fit the reply. Returns how many are worth asking next. */
static size_t close_round(struct errand *errand)
{
    const size_t room = tasks_first(&errand->asked) ? 2 * errand->answer_count + 1 : MAX_QUESTIONS;

    for (struct task task; tasks_take(&errand->asked, &task);)
        if (task.kind != TASK_RECHECK)
            tasks_add(&errand->plan.tasks, task);
    errand->plan.listed.size = errand->answer_count = errand->offer_count = 0;
    if (errand->is_surveying)
        plan_our_tables(&errand->plan);
    errand->is_surveying = false;
    return MIN(room, MAX_QUESTIONS);
}

static bool write_request(struct conversation *conversation, void *state)
{
    struct errand *errand = state;
    bool is_first = true;
    struct task task;

    errand->plan.conversation = conversation;
    if (conversation->round == 1 && (plan_pulls(&errand->plan) || conversation->pushes))
        ibid_buffer_printf(conversation->out, "pragma xtables " TABLES_PROTOCOL " %s\n",
                           tables_summary(&conversation->repo->db).hex);
    for (size_t room = close_round(errand); room && (is_first || !conversation_is_full(conversation)) &&
                                            tasks_take(&errand->plan.tasks, &task);) {
        if (task.subject->is_given_up || (task.kind == TASK_OFFER && !conversation->pushes))
            continue;
        if (is_first)
            ibid_buffer_printf(conversation->out, "pragma xtables " TABLES_PROTOCOL "\n");
        is_first = false;
        perform(errand, &task);
        room -= task.kind != TASK_OFFER;
    }
    errand->table.name[0] = '\0';
    return true;
}

static void finish(struct conversation *conversation, void *state)
{
    const struct errand *errand = state;

    if (conversation->shortfall.text[0])
        return;
    if (errand->trouble_count == 1)
        conversation->shortfall = errand->first_trouble;
    else if (errand->trouble_count)
        ibid_fail(&conversation->shortfall, "%zu rows or tables are not synced, the first being %s",
                  errand->trouble_count, errand->first_trouble.text);
}

static void free_errand(void *state)
{
    struct errand *errand = state;

    plan_free(&errand->plan);
    ibid_buffer_free(&errand->asked.items);
}

const struct topic tables_client = {.state_size = sizeof(struct errand),
                                    .control = control,
                                    .take = take,
                                    .write = write_request,
                                    .finish = finish,
                                    .free = free_errand};
