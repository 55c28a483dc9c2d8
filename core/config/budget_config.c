#include "config/budget_config.h"

#include "config/config.h"
#include "config/options.h"
#include "runtime/runtime.h"

#include <stdlib.h>

struct written {
    const char *limit;
    const char *renews_on;
    const char *warn_at;
    const char *stop_bulk_at;
    const char *name;
};

const struct ibid_options budget_options = {
    .size = sizeof(struct written),
    .rows =
        (const struct ibid_option[]){
            {IBID_OPTION(struct written, limit, TEXT), .required = true,
             .help = "a size and a period, such as 200MB/month"},
            {IBID_OPTION(struct written, renews_on, TEXT), .help = "The day of the month or week"},
            {IBID_OPTION(struct written, warn_at, TEXT), .help = "The share at which it warns"},
            {IBID_OPTION(struct written, stop_bulk_at, TEXT), .fallback = "90%",
             .help = "The share at which bulk stops"},
            {IBID_OPTION(struct written, name, TEXT), .help = "What its count is kept under"},
            {0},
        },
};

const char *period_name(enum period period)
{
    static const char *const names[PERIODS] = {"day", "week", "month"};
    return names[period];
}

static bool parse_limit(const char *text, struct allowance *allowance, struct ibid_error *error)
{
    struct ibid_span period = ibid_span_of(text);
    struct ibid_span size = {0};

    ibid_span_cut(&period, '/', &size);
    char *digits = ibid_copy(ibid_span_trim(size));
    const bool is_size =
        ibid_size_read(digits, &allowance->limit) && allowance->limit && allowance->limit <= INT64_MAX;
    free(digits);
    for (enum period each = 0; is_size && each < PERIODS; each++) {
        allowance->cycle.period = each;
        if (ibid_span_is_nocase(ibid_span_trim(period), period_name(each)))
            return true;
    }
    return ibid_fail(error,
                     "\"limit\" of a budget must be a size above 0 and then /day, /week or /month, such as "
                     "200MB/month, not \"%s\"",
                     text);
}

static bool parse_day(const char *text, struct cycle *cycle, struct ibid_error *error)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};
    uint64_t day = 1;

    if (text && cycle->period == PERIOD_DAY)
        return ibid_fail(error, "\"renews_on\" is only for a budget by the week or month");
    if (text && cycle->period == PERIOD_MONTH &&
        (!ibid_span_to_number(ibid_span_of(text), &day) || day < 1 || day > 31))
        return ibid_fail(error, "\"renews_on\" must be a day of the month, from 1 to 31, not \"%s\"", text);
    while (text && cycle->period == PERIOD_WEEK &&
           !ibid_span_is_nocase(ibid_span_of(text), weekdays[day - 1]))
        if (++day > IBID_COUNT_OF(weekdays))
            return ibid_fail(error, "\"renews_on\" must be a weekday, such as monday, not \"%s\"", text);
    cycle->day = (unsigned)day;
    return true;
}

static bool parse_share(const char *key, const char *text, uint64_t limit, uint64_t *bytes,
                        struct ibid_error *error)
{
    const char *sign = strchr(text, '%');
    uint64_t percent;

    if (!sign || sign[1] || !ibid_span_to_number(ibid_span_trim(ibid_span_between(text, sign)), &percent) ||
        percent < 1 || percent > 100)
        return ibid_fail(error, "\"%s\" must be a whole percentage from 1%% to 100%%, not \"%s\"", key, text);
    *bytes = limit / 100 * percent + limit % 100 * percent / 100;
    return true;
}

static bool parse(const struct written *written, struct allowance *allowance, struct ibid_error *error)
{
    if (!parse_limit(written->limit, allowance, error) ||
        !parse_day(written->renews_on, &allowance->cycle, error) ||
        !parse_share("warn_at", written->warn_at ? written->warn_at : "75%", allowance->limit,
                     &allowance->warn_at, error) ||
        !parse_share("stop_bulk_at", written->stop_bulk_at, allowance->limit, &allowance->stop_bulk_at,
                     error))
        return false;
    if (written->warn_at && allowance->warn_at > allowance->stop_bulk_at)
        return ibid_fail(error, "\"warn_at\" cannot be above \"stop_bulk_at\", which is %s",
                         written->stop_bulk_at);
    return !written->name || ibid_name_is_valid(ibid_span_of(written->name)) ||
           ibid_fail(error, "\"name\" cannot be \"%s\": a name is " IBID_NAME_RULE, written->name);
}

static bool are_alike(const struct allowance *one, const struct allowance *other)
{
    return one->limit == other->limit && one->cycle.period == other->cycle.period &&
           one->cycle.day == other->cycle.day && one->warn_at == other->warn_at &&
           one->stop_bulk_at == other->stop_bulk_at;
}

static bool check_sharing(const struct source *source, const struct config *config,
                          const struct link_config *link)
{
    for (const struct link_config *other = config->links; other < link; other++) {
        if (!other->budget.name || strcmp(other->budget.name, link->budget.name) != 0)
            continue;
        if (!are_alike(&other->budget, &link->budget))
            return source_fail(source, link->budget_entry->line,
                               "the budget \"%s\" is shared with line %u, so both must say the same",
                               link->budget.name, other->budget_entry->line);
    }
    return true;
}

/* Such as "tcp:shore", and then "tcp:shore:2". No name that a user gives has a colon. */
static char *default_name(const struct config *config, const struct link_config *link)
{
    const char *peer = link->peer ? link->peer : "*";
    unsigned place = 1;

    for (const struct link_config *other = config->links; other < link; other++)
        place += other->budget.name && strchr(other->budget.name, ':') &&
                 strcmp(other->transport.type, link->transport.type) == 0 &&
                 strcmp(other->peer ? other->peer : "*", peer) == 0;
    return place == 1 ? ibid_format("%s:%s", link->transport.type, peer)
                      : ibid_format("%s:%s:%u", link->transport.type, peer, place);
}

bool allowance_read(const struct source *source, const struct config *config, struct link_config *link)
{
    const struct tree *entry = link->budget_entry;
    struct written written = {0};

    if (!entry)
        return true;
    const struct tree key = {.kind = TREE_TEXT, .line = entry->line, .text = "limit"};
    const struct tree *pair[] = {&key, entry};
    const struct tree long_form = {.kind = TREE_MAP, .line = entry->line, .items = pair, .count = 2};
    const struct tree *map = entry->kind == TREE_TEXT ? &long_form : entry;

    if (!options_read(source, map, "a budget", &(struct option_target){&budget_options, &written, NULL}, 1))
        return false;
    if (!parse(&written, &link->budget, source->error))
        return options_blame(source, map);
    link->budget.name = written.name ? written.name : arena_keep(source->arena, default_name(config, link));
    return check_sharing(source, config, link);
}
