/* A node's budgets. They belong to the node, so they outlast its links and its configs. */
#ifndef BUDGET_BUDGET_H
#define BUDGET_BUDGET_H

#include "budget/meter.h"
#include "config/config.h"
#include "runtime/runtime.h"

/* These numbers cross the link. */
enum budget_stage { BUDGET_OK, BUDGET_WARNING, BUDGET_NO_BULK, BUDGET_EXHAUSTED };

struct budget {
    struct budgets *budgets;
    struct ibid_list in_budgets;
    char name[MAX_BUDGET_NAME + 1];
    bool in_use; /* otherwise no link has it now, and only its reading is kept */
    struct allowance allowance;
    struct meter meter;
    uint64_t unsaved; /* bytes */

    enum budget_stage stage;
    uint64_t renews_at; /* by the loop's time */
    struct ibid_timer check;
    struct ibid_task urgent_check;
};

/* Is told, from the loop, that a budget's stage has changed, or that the end of a restriction has moved. */
typedef void budget_listener(void *context, const struct budget *budget);

struct budgets {
    struct ibid_loop *loop;
    struct ibid_list all;
    budget_listener *changed;
    void *context;

    char *folder;
    struct ibid_timer save;
    uint64_t save_interval;
    bool saving;
    bool save_again;
    bool failing; /* the last save did */
};

/* Reads what an earlier run left in `folder`. Blocks, so it is for start-up. */
void budgets_open(struct budgets *budgets, struct ibid_loop *loop, const char *folder,
                  budget_listener *changed, void *context);

/* Takes on the budgets of a config's links. Call it for each config, before its links are ranked. */
void budgets_configure(struct budgets *budgets, const struct config *config);

/* Saves them for the last time. They may be freed once `saving` is false. */
void budgets_stop(struct budgets *budgets);
void budgets_free(struct budgets *budgets);

/* NULL if the link has none. It lasts as long as the node. */
struct budget *budget_of(const struct budgets *budgets, const struct link_config *link);

/* Calls nothing back from inside. Accepts NULL, as do the next three. */
void budget_spend(struct budget *budget, size_t bytes);

enum budget_stage budget_stage(const struct budget *budget);

/* Whether the count or the clock has reached a stage that the listener has yet to hear of. It then soon does.
 */
bool budget_is_changing(struct budget *budget);

/* Bytes that may cross before bulk stops. UINT64_MAX if there is no budget, or if it has stopped already. */
uint64_t budget_room_for_bulk(const struct budget *budget);

/* Whole seconds until a time of the loop's, and at least 1. */
uint64_t seconds_until(const struct ibid_loop *loop, uint64_t time);

/* That time by the system's clock. */
struct ibid_date_text renewal_spell(const struct ibid_loop *loop, uint64_t time);

#endif
