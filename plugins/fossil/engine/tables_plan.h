/* What a client has still to offer or to ask about tables, worked out from what the server says it has. */
#ifndef FOSSIL_ENGINE_TABLES_PLAN_H
#define FOSSIL_ENGINE_TABLES_PLAN_H

#include "engine/tables.h"

/* A table that one end or both have. */
struct planned_table {
    char name[MAX_TABLE_NAME + 1];
    bool is_given_up;       /* the two schemas cannot be reconciled */
    unsigned checked_round; /* the last whose request asked for its schema */
};

enum task_kind {
    TASK_SCHEMA,  /* trade schemas */
    TASK_RECHECK, /* the server's may have grown since: ask again before any rows */
    TASK_COMPARE, /* ask what is in a range */
    TASK_FETCH,   /* ask for all of a range */
    TASK_GIMME,   /* ask for a row */
    TASK_YIELD,   /* the same, and take it even if ours prevails */
    TASK_OFFER,   /* send a row */
};

struct task {
    struct planned_table *planned;
    enum task_kind kind;
    struct hash prefix; /* of a range, or a row's whole key */
    struct hash after;
};

/* A queue, which is empty when zeroed. */
struct tasks {
    struct ibid_buffer items;
    size_t taken;
};

void tasks_add(struct tasks *tasks, struct task task);

/* NULL if it is empty. The task lasts until the queue next changes. */
const struct task *tasks_first(const struct tasks *tasks);
bool tasks_take(struct tasks *tasks, struct task *task);

struct plan {
    struct session *session;
    struct planned_table tables[2 * MAX_TABLES];
    size_t table_count;
    struct tasks tasks;
    struct ibid_buffer listed; /* the struct hash of each row so far in the listing under way */
};

static inline bool plan_pulls(const struct plan *plan)
{
    return plan->session->pulls || plan->session->options->clones;
}

/* NULL if there is none. */
struct planned_table *plan_table(struct plan *plan, struct ibid_span name);

/* From each `xtable-hash`, and then for the tables that none of those named. */
void plan_their_table(struct plan *plan, struct ibid_span name, struct ibid_span summary,
                      struct ibid_span fingerprint);
void plan_our_tables(struct plan *plan);

/* From the answer to a TASK_COMPARE: the summaries of its parts; or each `xigot`, and then their end. */
void plan_parts(struct plan *plan, const struct task *question, struct ibid_span summaries);
void plan_their_row(struct plan *plan, const struct task *question, struct hash key,
                    const struct stamp *theirs);
void plan_our_rows(struct plan *plan, const struct task *question);

void plan_free(struct plan *plan);

#endif
