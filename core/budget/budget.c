#include "budget/budget.h"

#include "budget/logbook.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Saves come quickly at first, so that a node which keeps crashing still counts. */
#define FIRST_SAVE_INTERVAL IBID_SECOND
#define LONGEST_SAVE_INTERVAL (900 * IBID_SECOND)
#define CHECK_INTERVAL (60 * IBID_SECOND)
/* A renewal that moves by less than this is not news. */
#define SLIGHTLY (3 * IBID_SECOND)

/* A save also follows each such share of a limit. */
enum { SAVES_IN_A_LIMIT = 200 };

#define EACH_BUDGET(budget, budgets) IBID_LIST_EACH (budget, &(budgets)->all, struct budget, in_budgets)

struct save {
    struct budgets *budgets;
    struct ibid_buffer text;
    bool written;
    struct ibid_error error;
};

static void save(void *context);

static void write_save(void *context)
{
    struct save *job = context;
    job->written = logbook_write(job->budgets->folder, ibid_buffer_span(&job->text), &job->error);
}

static void finish_save(void *context)
{
    struct save *job = context;
    struct budgets *budgets = job->budgets;

    if (!job->written && !budgets->failing)
        ibid_log(IBID_ERROR, "%s; budgets still hold, but a restart would forget what has been used",
                 job->error.text);
    budgets->failing = !job->written;
    budgets->saving = false;
    ibid_buffer_free(&job->text);
    free(job);
    if (budgets->save_again)
        save(budgets);
}

static void save(void *context)
{
    struct budgets *budgets = context;

    ibid_timer_stop(&budgets->save);
    budgets->save_again = budgets->saving;
    if (budgets->saving)
        return;
    struct save *job = ibid_alloc(sizeof *job);
    job->budgets = budgets;
    EACH_BUDGET(budget, budgets)
    {
        logbook_add(&job->text, budget->name, &budget->meter.reading);
        budget->unsaved = 0;
    }
    budgets->saving = true;
    ibid_loop_work(budgets->loop, write_save, finish_save, job);
}

static void save_in_time(struct budgets *budgets)
{
    if (ibid_timer_running(&budgets->save))
        return;
    ibid_timer_start(&budgets->save, budgets->save_interval);
    budgets->save_interval = MIN(2 * budgets->save_interval, LONGEST_SAVE_INTERVAL);
}

static enum budget_stage stage_reached(const struct budget *budget)
{
    const uint64_t used = budget->meter.reading.used;

    return used >= budget->allowance.limit          ? BUDGET_EXHAUSTED
           : used >= budget->allowance.stop_bulk_at ? BUDGET_NO_BULK
           : used >= budget->allowance.warn_at      ? BUDGET_WARNING
                                                    : BUDGET_OK;
}

uint64_t seconds_until(const struct ibid_loop *loop, uint64_t time)
{
    const uint64_t now = ibid_loop_now(loop);
    return time > now ? (time - now + IBID_SECOND - 1) / IBID_SECOND : 1;
}

struct ibid_date_text renewal_spell(const struct ibid_loop *loop, uint64_t time)
{
    /* To the nearest minute, which hides how the two clocks round. */
    return ibid_date_spell((ibid_loop_date(loop) + (time_t)seconds_until(loop, time) + 30) / 60 * 60);
}

static void log_stage(const struct budget *budget)
{
    static const char *const consequences[] = {"has room again", "is running low", "has stopped bulk",
                                               "is exhausted, so only essential pipelines cross"};

    ibid_log(budget->stage == BUDGET_OK ? IBID_INFO : IBID_WARNING,
             "the budget %s %s: %" PRIu64 " bytes of %s/%s are used, and it renews at %s", budget->name,
             consequences[budget->stage], budget->meter.reading.used,
             quantity_spell(IBID_OPTION_SIZE, budget->allowance.limit).text,
             period_name(budget->allowance.cycle.period),
             renewal_spell(budget->budgets->loop, budget->renews_at).text);
}

static void check(void *context)
{
    struct budget *budget = context;
    struct budgets *budgets = budget->budgets;
    const struct budget before = *budget;

    meter_advance(&budget->meter, budget->allowance.cycle, budgets->loop);
    budget->renews_at = budget->meter.read_at +
                        (uint64_t)meter_time_left(&budget->meter, budget->allowance.cycle) * IBID_SECOND;
    budget->stage = stage_reached(budget);
    ibid_timer_start(&budget->check, MIN(CHECK_INTERVAL, budget->renews_at - ibid_loop_now(budgets->loop)));

    const bool is_new_stage = budget->stage != before.stage;
    const bool has_moved =
        MAX(budget->renews_at, before.renews_at) - MIN(budget->renews_at, before.renews_at) > SLIGHTLY;
    if (is_new_stage)
        log_stage(budget);
    if (is_new_stage || has_moved || budget->meter.reading.used != before.meter.reading.used)
        save(budgets);
    else if (!meter_follows_clock(&budget->meter) || budgets->failing)
        save_in_time(budgets);
    if (MAX(budget->stage, before.stage) >= BUDGET_NO_BULK && (is_new_stage || has_moved))
        budgets->changed(budgets->context, budget);
}

enum budget_stage budget_stage(const struct budget *budget)
{
    if (!budget || !budget->in_use || meter_is_overdue(&budget->meter, budget->budgets->loop))
        return BUDGET_OK;
    return budget->stage;
}

bool budget_is_changing(struct budget *budget)
{
    if (!budget || !budget->in_use ||
        (stage_reached(budget) == budget->stage && !meter_is_overdue(&budget->meter, budget->budgets->loop)))
        return false;
    ibid_task_post(&budget->urgent_check);
    return true;
}

uint64_t budget_room_for_bulk(const struct budget *budget)
{
    if (!budget || !budget->in_use || stage_reached(budget) >= BUDGET_NO_BULK)
        return UINT64_MAX;
    return budget->allowance.stop_bulk_at - budget->meter.reading.used;
}

void budget_spend(struct budget *budget, size_t bytes)
{
    if (!budget || !budget->in_use)
        return;
    meter_add(&budget->meter, bytes);
    budget->unsaved += bytes;
    if (budget_is_changing(budget))
        return;
    if (budget->stage != BUDGET_EXHAUSTED && budget->unsaved > budget->allowance.limit / SAVES_IN_A_LIMIT)
        save(budget->budgets);
    else
        save_in_time(budget->budgets);
}

static struct budget *find(const struct budgets *budgets, const char *name)
{
    EACH_BUDGET(budget, budgets)
    if (strcmp(budget->name, name) == 0)
        return budget;
    return NULL;
}

struct budget *budget_of(const struct budgets *budgets, const struct link_config *link)
{
    return link->budget.name ? find(budgets, link->budget.name) : NULL;
}

static struct budget *add(struct budgets *budgets, const char *name)
{
    struct budget *budget = ibid_alloc(sizeof *budget);

    budget->budgets = budgets;
    snprintf(budget->name, sizeof budget->name, "%s", name);
    budget->meter.read_at = ibid_loop_now(budgets->loop);
    ibid_timer_init(&budget->check, budgets->loop, check, budget);
    ibid_task_init(&budget->urgent_check, budgets->loop, check, budget);
    ibid_list_append(&budgets->all, &budget->in_budgets);
    return budget;
}

static void restore(void *budgets, const char *name, const struct meter_reading *reading)
{
    add(budgets, name)->meter.reading = *reading;
}

void budgets_open(struct budgets *budgets, struct ibid_loop *loop, const char *folder,
                  budget_listener *changed, void *context)
{
    struct ibid_error error;

    *budgets = (struct budgets){.loop = loop,
                                .changed = changed,
                                .context = context,
                                .folder = ibid_copy(ibid_span_of(folder)),
                                .save_interval = FIRST_SAVE_INTERVAL};
    ibid_list_init(&budgets->all);
    ibid_timer_init(&budgets->save, loop, save, budgets);
    if (logbook_check_version(folder, &error) && !logbook_read(folder, restore, budgets, &error))
        ibid_log(IBID_ERROR, "%s; a budget whose count is lost begins again from 0", error.text);
}

/* A budget under a new name, while another has lost its link, is taken to be that one after an edit. If
 * several have, it is the fullest, since to count too much is the cheaper mistake. */
static struct budget *inherit(struct budgets *budgets, const char *name)
{
    struct budget *fullest = NULL;

    EACH_BUDGET(budget, budgets)
    if (!budget->in_use && (!fullest || budget->meter.reading.used > fullest->meter.reading.used))
        fullest = budget;
    if (!fullest)
        return add(budgets, name);
    ibid_log(IBID_INFO, "the budget %s carries on from %s, which no link has now", name, fullest->name);
    snprintf(fullest->name, sizeof fullest->name, "%s", name);
    return fullest;
}

void budgets_configure(struct budgets *budgets, const struct config *config)
{
    const struct link_config *const end = config->links + config->link_count;

    EACH_BUDGET(budget, budgets)
    {
        budget->in_use = false;
        ibid_timer_stop(&budget->check);
        ibid_task_cancel(&budget->urgent_check);
    }
    for (const struct link_config *link = config->links; link < end; link++) {
        struct budget *known = budget_of(budgets, link);
        if (known)
            known->in_use = true;
    }
    for (const struct link_config *link = config->links; link < end; link++) {
        if (!link->budget.name)
            continue;
        struct budget *budget = budget_of(budgets, link);
        if (!budget)
            budget = inherit(budgets, link->budget.name);
        budget->in_use = true;
        budget->allowance = link->budget;
        budget->allowance.name = budget->name;
        check(budget);
    }
}

void budgets_stop(struct budgets *budgets)
{
    EACH_BUDGET(budget, budgets)
    {
        if (budget->in_use)
            meter_advance(&budget->meter, budget->allowance.cycle, budgets->loop);
        ibid_timer_stop(&budget->check);
        ibid_task_cancel(&budget->urgent_check);
    }
    if (!ibid_list_empty(&budgets->all))
        save(budgets);
}

void budgets_free(struct budgets *budgets)
{
    EACH_BUDGET(budget, budgets)
    free(budget);
    free(budgets->folder);
}
