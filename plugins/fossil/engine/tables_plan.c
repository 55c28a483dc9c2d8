#include "engine/tables_plan.h"

void tasks_add(struct tasks *tasks, struct task task)
{
    ibid_buffer_add(&tasks->items, ibid_span(&task, sizeof task));
}

const struct task *tasks_first(const struct tasks *tasks)
{
    return tasks->taken < tasks->items.size ? (const void *)(tasks->items.data + tasks->taken) : NULL;
}

bool tasks_take(struct tasks *tasks, struct task *task)
{
    const struct task *first = tasks_first(tasks);

    if (!first)
        return false;
    *task = *first;
    tasks->taken += sizeof *task;
    if (tasks->taken > tasks->items.size / 2) {
        ibid_buffer_drop(&tasks->items, tasks->taken);
        tasks->taken = 0;
    }
    return true;
}

static void add(struct plan *plan, struct planned_table *planned, enum task_kind kind, struct hash prefix)
{
    tasks_add(&plan->tasks, (struct task){.planned = planned, .kind = kind, .prefix = prefix});
}

static struct db *db_of(const struct plan *plan)
{
    return &plan->session->repo->db;
}

struct planned_table *plan_table(struct plan *plan, struct ibid_span name)
{
    for (size_t i = 0; i < plan->table_count; i++)
        if (ibid_span_is(name, plan->tables[i].name))
            return &plan->tables[i];
    return NULL;
}

/* NULL if it is not new, or there is no room. */
static struct planned_table *new_subject(struct plan *plan, const struct table *table)
{
    if (plan_table(plan, ibid_span_of(table->name)) || plan->table_count == IBID_COUNT_OF(plan->tables))
        return NULL;
    struct planned_table *planned = &plan->tables[plan->table_count++];
    memcpy(planned->name, table->name, sizeof planned->name);
    return planned;
}

/* Offers the rows of a range that the server has not just listed. Both come in the order of their keys. */
static void offer_unlisted(struct plan *plan, struct planned_table *planned, const char *prefix)
{
    const struct hash *listed = (const void *)plan->listed.data;
    const size_t count = plan->listed.size / sizeof *listed;
    size_t next = 0;
    struct version version;

    plan->listed.size = 0;
    if (!plan->session->pushes)
        return;
    for (struct query query = range_stamps(db_of(plan), (struct range){planned->name, prefix, NULL});
         version_next(&query, &version);) {
        while (next < count && strcmp(listed[next].hex, version.key.hex) < 0)
            next++;
        if (next == count || strcmp(listed[next].hex, version.key.hex) != 0)
            add(plan, planned, TASK_OFFER, version.key);
    }
}

static void plan_range(struct plan *plan, struct planned_table *planned, struct hash prefix,
                       struct ibid_span theirs)
{
    const struct hash ours = range_summary(db_of(plan), (struct range){planned->name, prefix.hex, NULL});

    if (ibid_span_is(theirs, ours.hex))
        return;
    if (summary_is_empty(theirs))
        offer_unlisted(plan, planned, prefix.hex);
    else if (!summary_is_empty(ibid_span_of(ours.hex)))
        add(plan, planned, TASK_COMPARE, prefix);
    else if (plan_pulls(plan))
        add(plan, planned, TASK_FETCH, prefix);
}

void plan_their_table(struct plan *plan, struct ibid_span name, struct ibid_span summary,
                      struct ibid_span fingerprint)
{
    const struct hash whole = {0};
    struct table table;
    struct ibid_error unused;
    struct planned_table *planned = table_start(&table, name, &unused) ? new_subject(plan, &table) : NULL;

    if (!planned)
        return;
    if (table_load(db_of(plan), name, &table)) {
        if (!ibid_span_is(fingerprint, table_fingerprint(&table).hex))
            add(plan, planned, TASK_SCHEMA, whole);
        plan_range(plan, planned, whole, summary);
    } else if (plan_pulls(plan)) {
        add(plan, planned, TASK_SCHEMA, whole);
        add(plan, planned, TASK_FETCH, whole);
    }
}

void plan_our_tables(struct plan *plan)
{
    for (struct table table = {0}; plan->session->pushes && table_next(db_of(plan), &table);) {
        struct planned_table *planned = new_subject(plan, &table);
        if (planned) {
            add(plan, planned, TASK_SCHEMA, (struct hash){0});
            offer_unlisted(plan, planned, "");
        }
    }
}

void plan_parts(struct plan *plan, const struct task *question, struct ibid_span summaries)
{
    for (unsigned part = 0; part < RANGE_PARTS; part++)
        plan_range(plan, question->planned, prefix_part(question->prefix.hex, part),
                   ibid_span(summaries.data + (size_t)part * SUMMARY_DIGITS, SUMMARY_DIGITS));
}

void plan_their_row(struct plan *plan, const struct task *question, struct hash key,
                    const struct stamp *theirs)
{
    struct stamp ours;
    const bool is_known = table_stamp(db_of(plan), question->planned->name, key.hex, &ours);
    const int order = is_known ? stamp_compare(&ours, theirs) : -1;

    ibid_buffer_add(&plan->listed, ibid_span(&key, sizeof key));
    /* A rival claim is offered even if it will lose, so that the user hears of its refusal. */
    if (plan->session->pushes && (order > 0 || (is_known && !stamps_share_owner(&ours, theirs))))
        add(plan, question->planned, TASK_OFFER, key);
    if (plan_pulls(plan) && order < 0)
        add(plan, question->planned, TASK_GIMME, key);
}

void plan_our_rows(struct plan *plan, const struct task *question)
{
    offer_unlisted(plan, question->planned, question->prefix.hex);
}

void plan_free(struct plan *plan)
{
    ibid_buffer_free(&plan->tasks.items);
    ibid_buffer_free(&plan->listed);
}
