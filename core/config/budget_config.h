/* A link's `budget`, as the config gives it. */
#ifndef CONFIG_BUDGET_CONFIG_H
#define CONFIG_BUDGET_CONFIG_H

#include "config/tree.h"

#include <ibid/option.h>

enum period { PERIOD_DAY, PERIOD_WEEK, PERIOD_MONTH, PERIODS };

/* When a budget renews: at midnight UTC. */
struct cycle {
    enum period period;
    unsigned day; /* of the month, or of the week with Monday as 1 */
};

struct allowance {
    const char *name; /* what its count is kept under; NULL if the link has no budget */
    uint64_t limit;
    struct cycle cycle;
    uint64_t warn_at; /* in bytes, like the next */
    uint64_t stop_bulk_at;
};

enum { MAX_BUDGET_NAME = 160 };

/* The keys of its long form. */
extern const struct ibid_options budget_options;

const char *period_name(enum period period);

struct config;
struct link_config;

/* Reads the budget of one of the config's links, if it has one. The links before it must have been read. */
bool allowance_read(const struct source *source, const struct config *config, struct link_config *link);

#endif
