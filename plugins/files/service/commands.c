#include "commands.h"

#include "../job/progress.h"
#include "../job/pull.h"
#include "../job/push.h"
#include "folder.h"
#include "reconcile_json.h"
#include "wave.h"

#include <inttypes.h>
#include <stdlib.h>

enum { EXIT_MISUSE = 2 };
#define HOW_TO_CONFIRM "run this again with --confirm-deletes"

struct order {
    struct job job;
    struct ibid_command *command;
    const struct verb_row *verb;
    const char *peer;
    const char *name;
    char *directory;
    struct readers accounts;
    struct account room[MAX_READERS];
    const char **ignore;
    size_t ignore_count;
    bool deletes;
    bool confirms_deletes;
    bool follows_links;
    size_t confirmed; /* files */
    uint64_t rate;
    bool is_news;
    bool is_abandoned;
};

struct verb_row {
    const char *name;
    const char *operands;
    const char *flags;
    bool (*run)(struct order *order, struct ibid_error *error);
};

static bool run_publish(struct order *order, struct ibid_error *error)
{
    struct publication publication = {.name = order->name,
                                      .directory = order->directory,
                                      .readers = order->accounts,
                                      .ignore = {order->ignore, order->ignore_count},
                                      .deletes = order->deletes,
                                      .follows_links = order->follows_links,
                                      .guard.is_confirmed = order->confirms_deletes,
                                      .watch_fd = -1};
    const bool succeeded = order->peer ? push(&order->job, order->peer, &publication, order->rate, error)
                                       : publish(&order->job, &publication, error);
    const bool is_held = order->peer && !order->job.problems && !publication.guard.waiting;

    order->is_news = publication.is_news;
    if (succeeded)
        job_say(&order->job, IBID_CHANNEL_OUTPUT, "%s: %zu changed, %zu deleted, %zu unchanged%s%s\n",
                order->name, publication.changed, publication.deleted, publication.unchanged,
                is_held ? "; held by " : "", is_held ? order->peer : "");
    return succeeded && deletions_are_done(&publication.guard, HOW_TO_CONFIRM, error);
}

static bool run_pull(struct order *order, struct ibid_error *error)
{
    struct pull taken = {.peer = order->peer,
                         .name = order->name,
                         .rate = order->rate,
                         .writers =
                             order->accounts.count ? order->accounts : (struct readers){.everyone = true},
                         .placement = {.directory = order->directory,
                                       .ignore = {order->ignore, order->ignore_count},
                                       .deletes = order->deletes,
                                       .guard.is_confirmed = order->confirms_deletes}};
    const struct placement *placed = &taken.placement;
    const bool succeeded = pull(&order->job, &taken, error);

    order->is_news = taken.is_news;
    if (succeeded)
        job_say(&order->job, IBID_CHANNEL_OUTPUT,
                "%s: %zu written, %zu deleted, %zu unchanged, %zu kept as copies; %s fetched\n", order->name,
                placed->written, placed->deleted, placed->unchanged, placed->kept,
                size_text(taken.bytes).text);
    if (placed->retained)
        job_say(&order->job, IBID_CHANNEL_NOTE, "%zu replaced or deleted, and kept in %s/" VERSIONS_FOLDER,
                placed->retained, order->directory);
    return succeeded && deletions_are_done(&placed->guard, HOW_TO_CONFIRM, error);
}

static bool print_line(struct order *order, char *text)
{
    job_say(&order->job, IBID_CHANNEL_OUTPUT, "%s\n", text);
    free(text);
    return true;
}

static bool run_account(struct order *order, struct ibid_error *error)
{
    (void)error;
    return print_line(order, account_text(&order->job.files->library.own.account));
}

static struct space *named_space(const struct order *order, struct ibid_error *error)
{
    struct space *space = library_find_named(&order->job.files->library, order->name, NULL);

    if (!space)
        ibid_fail(error, "this node holds no folder %s; publish or pull it first", order->name);
    return space;
}

static bool run_scope(struct order *order, struct ibid_error *error)
{
    const struct space *space = named_space(order, error);
    return space && print_line(order, scope_json(space));
}

static bool run_items(struct order *order, struct ibid_error *error)
{
    struct space *space = named_space(order, error);
    struct ibid_buffer lines = {0};
    uint8_t cid[CID_SIZE];

    if (!space)
        return false;
    const struct set *view = space_lock_view(space, &(struct scope){0}, &space->owner);
    for (size_t i = 0; i < view->count; i++) {
        cid_of(&view->items[i].digest, cid);
        char *text = cid_text(ibid_span(cid, sizeof cid));
        ibid_buffer_printf(&lines, "%" PRIu64 " %s\n", view->items[i].time, text);
        free(text);
    }
    space_unlock_view(space);
    job_say(&order->job, IBID_CHANNEL_OUTPUT, "%.*s", IBID_SPAN_ARGS(ibid_buffer_span(&lines)));
    ibid_buffer_free(&lines);
    return true;
}

static bool run_reclaim(struct order *order, struct ibid_error *error)
{
    struct space *space = named_space(order, error);
    uint64_t reclaimed;

    if (!space || !job_claim(&order->job, space, error))
        return false;
    const bool saved = space_save(space, true, &reclaimed, error);
    space_release(space);
    return saved &&
           print_line(order, ibid_format("%s: %s reclaimed", order->name, size_text(reclaimed).text));
}

static void confirm_on_loop(void *context)
{
    struct order *order = context;

    order->confirmed = folders_confirm_deletions(order->job.files, order->name);
}

static bool run_confirm(struct order *order, struct ibid_error *error)
{
    if (!job_on_loop(&order->job, confirm_on_loop, order, error))
        return false;
    if (!order->confirmed)
        return ibid_fail(error, "no entry under `folders:` that is named %s has deletions waiting",
                         order->name);
    return print_line(order, ibid_format("%s: %zu will be deleted", order->name, order->confirmed));
}

static const struct verb_row verbs[] = {
    {"publish", "NAME DIR", "--readers --deletes --confirm-deletes --follow-links --ignore ", run_publish},
    {"push", "PEER NAME DIR", "--readers --deletes --confirm-deletes --follow-links --ignore --rate ",
     run_publish},
    {"pull", "PEER NAME DIR", "--writers --deletes --confirm-deletes --ignore --rate ", run_pull},
    {"confirm-deletes", "NAME", "", run_confirm},
    {"account", "", "", run_account},
    {"scope", "NAME", "", run_scope},
    {"items", "NAME", "", run_items},
    {"reclaim", "NAME", "", run_reclaim},
};

static bool take_operand(struct order *order, struct ibid_span *operands, const char *word,
                         struct ibid_error *error)
{
    struct ibid_span kind = {0};

    ibid_span_cut(operands, ' ', &kind);
    if (ibid_span_is(kind, "PEER"))
        order->peer = word;
    else if (ibid_span_is(kind, "NAME"))
        order->name = word;
    else if (ibid_span_is(kind, "DIR") && word[0])
        order->directory =
            word[0] == '/' ? ibid_format("%s", word) : ibid_format("%s/%s", order->command->directory, word);
    else
        return ibid_fail(error, "did not expect \"%s\"", word);
    return !ibid_span_is(kind, "NAME") || folder_name_check(ibid_span_of(word), error);
}

static bool take_value(struct order *order, struct ibid_span flag, const char *value,
                       struct ibid_error *error)
{
    struct ibid_span list = ibid_span_of(value);

    if (!value || !value[0])
        return ibid_fail(error, "a value must follow %.*s", IBID_SPAN_ARGS(flag));
    if (ibid_span_is(flag, "--rate"))
        return ibid_size_read(value, &order->rate) ||
               ibid_fail(error, "--rate is bytes a second, such as 20KB");
    if (ibid_span_is(flag, "--ignore")) {
        order->ignore[order->ignore_count++] = value;
        return true;
    }
    for (struct ibid_span account; ibid_span_cut(&list, ',', &account);)
        if (!readers_add(&order->accounts, order->room, account, error))
            return false;
    return true;
}

static bool takes_flag(const struct verb_row *verb, struct ibid_span flag)
{
    struct ibid_span flags = ibid_span_of(verb->flags);

    for (struct ibid_span known; ibid_span_cut(&flags, ' ', &known);)
        if (ibid_span_equal(known, flag))
            return true;
    return false;
}

/* NULL for a flag that takes a value. */
static bool *switch_of(struct order *order, struct ibid_span flag)
{
    return ibid_span_is(flag, "--deletes")           ? &order->deletes
           : ibid_span_is(flag, "--confirm-deletes") ? &order->confirms_deletes
           : ibid_span_is(flag, "--follow-links")    ? &order->follows_links
                                                     : NULL;
}

static bool parse(struct order *order, struct ibid_error *error)
{
    const char *const *word = order->command->words;

    for (size_t i = 0; *word && i < IBID_COUNT_OF(verbs); i++)
        if (strcmp(*word, verbs[i].name) == 0)
            order->verb = &verbs[i];
    if (!order->verb)
        return ibid_fail(error, "there is no command \"%s\"", *word ? *word : "");
    struct ibid_span operands = ibid_span_of(order->verb->operands);
    while (*++word) {
        const struct ibid_span flag = ibid_span(*word, strcspn(*word, "="));
        if (!ibid_span_starts_with(flag, "--")) {
            if (!take_operand(order, &operands, *word, error))
                return false;
        } else if (!takes_flag(order->verb, flag)) {
            return ibid_fail(error, "%s has no flag %.*s", order->verb->name, IBID_SPAN_ARGS(flag));
        } else if (switch_of(order, flag)) {
            if ((*word)[flag.size])
                return ibid_fail(error, "%.*s takes no value", IBID_SPAN_ARGS(flag));
            *switch_of(order, flag) = true;
        } else if (!take_value(order, flag, (*word)[flag.size] ? *word + flag.size + 1 : *++word, error)) {
            return false;
        }
    }
    if (order->confirms_deletes && !order->deletes)
        return ibid_fail(error, "--confirm-deletes goes with --deletes");
    return !operands.size || ibid_fail(error, "%s needs %s", order->verb->name, order->verb->operands);
}

static struct order *order_of(struct job *job)
{
    return IBID_OWNER(job, struct order, job);
}

static bool run(struct job *job, struct ibid_error *error)
{
    return order_of(job)->verb->run(order_of(job), error);
}

static void say(struct job *job, enum ibid_channel channel, struct ibid_span text)
{
    ibid_command_say(order_of(job)->command, channel, text);
}

static void finish(struct order *order, int status, const char *why)
{
    if (why)
        ibid_command_say(order->command, IBID_CHANNEL_PROBLEM, ibid_span_of(why));
    ibid_command_finish(order->command, status);
    free(order->directory);
    free(order->ignore);
    free(order);
}

static void done(struct job *job, const char *why)
{
    struct order *order = order_of(job);

    if (order->is_news)
        wave_soon(job->files);
    /* A link cannot take a call back, so the peer would go on fetching. */
    if (why && order->is_abandoned && order->peer && order->verb->run == run_publish)
        tell_peer(job->files, order->peer, VERB_WITHDRAW, order->name);
    finish(order, why ? EXIT_FAILURE : EXIT_SUCCESS, why);
}

static void on_abandoned(void *job)
{
    order_of(job)->is_abandoned = true;
    job_cancel(job);
}

static void report(struct job *job, struct ibid_report *report)
{
    const struct order *order = order_of(job);
    char *name = ibid_format("%s %s", order->verb->name, order->name ? order->name : "");
    const struct ibid_activity activity = progress_activity(job, name);

    ibid_report_add(report, &activity);
    free(name);
}

void files_command(void *files, struct ibid_command *command)
{
    static const struct job_type type = {.run = run, .say = say, .done = done, .report = report};
    struct order *order = ibid_alloc(sizeof *order);
    struct ibid_error error;

    order->command = command;
    order->ignore = ibid_alloc(command->word_count * sizeof *order->ignore);
    if (!parse(order, &error)) {
        finish(order, EXIT_MISUSE, error.text);
    } else if (!job_start(&order->job, files, &type, &error)) {
        finish(order, EXIT_FAILURE, error.text);
    } else {
        command->abandoned = on_abandoned;
        command->context = &order->job;
    }
}
