#include "folder.h"

#include "../job/progress.h"
#include "../job/pull.h"
#include "../job/push.h"
#include "wave.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <unistd.h>

#define FIRST_RETRY IBID_SECOND
#define LONGEST_RETRY (1800 * IBID_SECOND)
#define UNWATCHED_INTERVAL (60 * IBID_SECOND)
#define LEAST_DELAY (50 * IBID_MILLISECOND)

enum direction { SEND, RECEIVE };

struct settings {
    const char *name;
    const char *dir;
    unsigned direction;
    const char *peer;
    struct ibid_texts readers;
    struct ibid_texts writers;
    struct ibid_texts ignore;
    bool deletes;
    uint64_t settle;
    uint64_t rate;
};

struct folder {
    struct files *files;
    struct ibid_list link;
    const struct settings *settings;
    struct readers accounts; /* its readers if it sends, and its writers if it receives */
    struct account room[MAX_READERS];

    int watch_fd;
    struct ibid_watch *watch;
    struct ibid_timer timer;
    uint64_t timer_due;
    uint64_t retry;
    bool is_due;
    struct holding holding;
    struct ibid_list offers;

    bool has_run;
    struct ibid_error failure; /* of the last job; empty if it succeeded */

    bool is_running;
    struct job job;
    struct inquiry *offer; /* that the job is for, if any */
    struct publication publication;
    struct pull pull;
};

static bool read_accounts(struct ibid_texts texts, struct readers *accounts, struct account room[MAX_READERS],
                          struct ibid_error *error)
{
    for (size_t i = 0; i < texts.count; i++)
        if (!readers_add(accounts, room, ibid_span_of(texts.items[i]), error))
            return false;
    return true;
}

static bool check_folder(const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    const bool sends = settings->direction == SEND;
    struct account room[MAX_READERS];

    if (!folder_name_check(ibid_span_of(settings->name), error))
        return ibid_fail(error, "\"name\": %s", error->text);
    if (sends && settings->writers.count)
        return ibid_fail(error,
                         "\"writers\" is for a folder that is received; one that is sent has only this node");
    if (!sends && settings->readers.count)
        return ibid_fail(error,
                         "\"readers\" is for a folder that is sent; its writer signs them into every record");
    if (!sends && !settings->peer && !settings->writers.count)
        return ibid_fail(
            error, "a folder that is received needs \"peer\", to follow, or \"writers\", who may push to it");
    return read_accounts(sends ? settings->readers : settings->writers, &(struct readers){0}, room, error) ||
           ibid_fail(error, "\"%s\": %s", sends ? "readers" : "writers", error->text);
}

const struct ibid_options folder_options = {
    .size = sizeof(struct settings),
    .check = check_folder,
    .rows =
        (const struct ibid_option[]){
            {IBID_OPTION(struct settings, name, TEXT), .required = true, .help = "what both ends call it"},
            {IBID_OPTION(struct settings, dir, PATH), .required = true, .help = "the directory here"},
            {IBID_OPTION(struct settings, direction, CHOICE), .choices = "send|receive", .required = true,
             .help = "send or receive"},
            {IBID_OPTION(struct settings, peer, TEXT), .help = "The node to push it to, or to follow"},
            {IBID_OPTION(struct settings, readers, TEXTS),
             .help = "Accounts that may read it besides the peer, or everyone"},
            {IBID_OPTION(struct settings, writers, TEXTS),
             .help = "Accounts whose folder of this name is accepted"},
            {IBID_OPTION(struct settings, ignore, TEXTS),
             .help = "Patterns of names or paths to leave alone"},
            {IBID_OPTION(struct settings, deletes, BOOL), .fallback = "false",
             .help = "Whether deletions travel"},
            {IBID_OPTION(struct settings, settle, DURATION), .fallback = "2s", .most = 86400 * IBID_SECOND,
             .help = "How long a file must rest before it is sent"},
            {IBID_OPTION(struct settings, rate, SIZE), .help = "The most bytes a second to transfer"},
            {0},
        },
};

bool folders_check(struct ibid_groups entries, struct ibid_error *error)
{
    const struct settings *all = entries.items;

    for (size_t i = 0; i < entries.count; i++)
        for (size_t k = 0; k < i; k++)
            if (all[i].direction == SEND && all[k].direction == SEND && strcmp(all[i].name, all[k].name) == 0)
                return ibid_fail(error,
                                 "\"folders\" sends %s twice; list more \"readers\", and have them follow it",
                                 all[i].name);
    return true;
}

static struct folder *folder_of(struct job *job)
{
    return IBID_OWNER(job, struct folder, job);
}

static void advance(struct folder *folder);

static void on_timer(void *context)
{
    struct folder *folder = context;

    folder->is_due = true;
    advance(folder);
}

static void look_within(struct folder *folder, uint64_t delay)
{
    const uint64_t due = ibid_loop_now(ibid_node_loop(folder->files->node)) + delay;

    if (folder->files->stopped || (ibid_timer_running(&folder->timer) && folder->timer_due <= due))
        return;
    folder->timer_due = due;
    ibid_timer_start(&folder->timer, delay);
}

static bool run(struct job *job, struct ibid_error *error)
{
    struct folder *folder = folder_of(job);
    const struct settings *settings = folder->settings;

    if (settings->direction == RECEIVE)
        return pull(job, &folder->pull, error) || folder->pull.is_absent;
    return settings->peer ? push(job, settings->peer, &folder->publication, settings->rate, error)
                          : publish(job, &folder->publication, error);
}

static void say(struct job *job, enum ibid_channel channel, struct ibid_span text)
{
    ibid_log(channel == IBID_CHANNEL_PROBLEM ? IBID_WARNING
             : channel == IBID_CHANNEL_NOTE  ? IBID_INFO
                                             : IBID_DEBUG,
             "%s: %.*s", folder_of(job)->settings->name, IBID_SPAN_ARGS(text));
}

static void report(const struct folder *folder)
{
    const struct publication *sent = &folder->publication;
    const struct placement *placed = &folder->pull.placement;

    if (sent->changed || sent->deleted)
        ibid_log(IBID_INFO, "%s: published %zu changed and %zu deleted", folder->settings->name,
                 sent->changed, sent->deleted);
    if (placed->written || placed->deleted)
        ibid_log(IBID_INFO, "%s: received %zu changed and %zu deleted", folder->settings->name,
                 placed->written, placed->deleted);
}

static void done(struct job *job, const char *why)
{
    struct folder *folder = folder_of(job);
    const struct settings *settings = folder->settings;
    const bool was_offered = folder->offer != NULL;
    uint8_t binding[IBID_BINDING_SIZE];

    report(folder);
    if (why && !folder->files->stopped)
        ibid_log(IBID_WARNING, "%s is not in step: %s", settings->name, why);
    if (was_offered && why)
        inquiry_conclude(folder->offer, 500, "%s: %s", ibid_node_name(folder->files->node), why);
    else if (was_offered)
        inquiry_conclude(folder->offer, 200, "%s", "");
    folder->offer = NULL;
    folder->is_running = false;
    folder->has_run = true;
    ibid_fail(&folder->failure, "%s", why ? why : "");
    folder->holding = why ? (struct holding){0} : folder->publication.holding;
    if (folder->publication.is_news || folder->pull.is_news)
        wave_soon(folder->files);

    /* An offer is tried again by whoever made it, and a peer that is down when it returns. */
    folder->retry = why ? MIN(MAX(2 * folder->retry, FIRST_RETRY), LONGEST_RETRY) : 0;
    if (why && !was_offered &&
        (!settings->peer || ibid_node_binding(folder->files->node, settings->peer, binding)))
        look_within(folder, folder->retry);
    if (folder->publication.unsettled)
        look_within(folder, settings->settle);
    if (folder->publication.unwatched)
        look_within(folder, UNWATCHED_INTERVAL);
    advance(folder);
}

static void prepare(struct folder *folder)
{
    const struct settings *settings = folder->settings;
    const struct inquiry *offer = folder->offer;
    const uint64_t offered_rate = offer ? offer->rate : 0;

    folder->publication = (struct publication){.name = settings->name,
                                               .directory = settings->dir,
                                               .readers = folder->accounts,
                                               .ignore = settings->ignore,
                                               .deletes = settings->deletes,
                                               .settle = settings->settle,
                                               .watch_fd = folder->watch_fd,
                                               .holding = folder->holding};
    folder->pull = (struct pull){
        .peer = offer ? offer->peer : settings->peer,
        .name = settings->name,
        .owner = offer ? &offer->account : NULL,
        .writers = settings->writers.count ? folder->accounts : (struct readers){.everyone = true},
        .follows = true,
        .rate = settings->rate && offered_rate ? MIN(settings->rate, offered_rate)
                                               : settings->rate + offered_rate,
        .placement = {.directory = settings->dir, .ignore = settings->ignore, .deletes = settings->deletes},
    };
}

static void advance(struct folder *folder)
{
    static const struct job_type type = {.run = run, .say = say, .done = done};
    struct ibid_error error;

    if (folder->is_running || folder->files->stopped)
        return;
    folder->offer = IBID_LIST_FIRST(&folder->offers, struct inquiry, in_queue);
    if (!folder->offer && !folder->is_due)
        return;
    if (!folder->offer) {
        folder->is_due = false;
        ibid_timer_stop(&folder->timer);
    }
    prepare(folder);
    folder->is_running = true;
    if (!job_start(&folder->job, folder->files, &type, &error))
        done(&folder->job, error.text);
}

static void on_change(void *context, unsigned events)
{
    struct folder *folder = context;
    char notices[8192];

    (void)events;
    if (read(folder->watch_fd, notices, sizeof notices) > 0)
        look_within(folder, folder->settings->settle + LEAST_DELAY);
}

static bool open_folder(struct files *files, const struct settings *settings, struct ibid_error *error)
{
    struct folder *folder = ibid_alloc(sizeof *folder);
    const bool sends = settings->direction == SEND;

    *folder = (struct folder){.files = files,
                              .settings = settings,
                              .watch_fd = sends ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1};
    ibid_list_append(&files->folders, &folder->link);
    ibid_list_init(&folder->offers);
    ibid_timer_init(&folder->timer, ibid_node_loop(files->node), on_timer, folder);
    if (sends && folder->watch_fd < 0)
        return ibid_fail(error, "cannot watch %s: %s", settings->dir, strerror(errno));
    if (sends) {
        folder->watch = ibid_watch_new(ibid_node_loop(files->node), folder->watch_fd, on_change, folder);
        ibid_watch_want(folder->watch, IBID_READABLE);
    }
    /* One with a peer begins when that connects. */
    if (sends && !settings->peer)
        look_within(folder, 0);
    return read_accounts(sends ? settings->readers : settings->writers, &folder->accounts, folder->room,
                         error);
}

bool folders_open(struct files *files, struct ibid_groups entries, struct ibid_error *error)
{
    for (size_t i = 0; i < entries.count; i++)
        if (!open_folder(files, (const struct settings *)entries.items + i, error))
            return false;
    return true;
}

void folders_close(struct files *files)
{
    IBID_LIST_EACH (folder, &files->folders, struct folder, link) {
        IBID_LIST_EACH (offer, &folder->offers, struct inquiry, in_queue)
            inquiry_conclude(offer, 503, "%s is stopping", ibid_node_name(files->node));
        ibid_timer_stop(&folder->timer);
        ibid_watch_free(folder->watch);
        if (folder->watch_fd >= 0)
            close(folder->watch_fd);
        free(folder);
    }
    ibid_list_init(&files->folders);
}

static const char *why_idle(const struct folder *folder)
{
    const char *peer = folder->settings->peer;
    uint8_t binding[IBID_BINDING_SIZE];

    if (peer && !ibid_node_binding(folder->files->node, peer, binding))
        return "waiting for a link to its peer that allows bulk";
    if (ibid_timer_running(&folder->timer) && !folder->publication.unwatched)
        return "about to look for changes";
    return folder->has_run && !folder->pull.is_absent ? "in step" : "nothing has been offered yet";
}

void folders_report(const struct files *files, struct ibid_report *report)
{
    IBID_LIST_EACH (folder, &files->folders, struct folder, link) {
        struct ibid_activity activity = {folder->settings->name, IBID_ACTIVITY_FAILED,
                                         .detail = folder->failure.text};
        if (folder->is_running) {
            activity = progress_activity(&folder->job, activity.name);
        } else if (!folder->failure.text[0]) {
            activity.state = IBID_ACTIVITY_IDLE;
            activity.detail = why_idle(folder);
        }
        ibid_report_add(report, &activity);
    }
}

static bool is_with(const struct folder *folder, const char *peer)
{
    return folder->settings->peer && strcmp(folder->settings->peer, peer) == 0;
}

void folders_hear_from(struct files *files, const char *peer, bool has_connected)
{
    IBID_LIST_EACH (folder, &files->folders, struct folder, link) {
        if (!is_with(folder, peer) || (folder->settings->direction == SEND && !has_connected))
            continue;
        folder->holding.is_known = false;
        look_within(folder, 0);
    }
}

void folders_drop_offers(struct files *files, const char *peer, struct ibid_span name)
{
    IBID_LIST_EACH (folder, &files->folders, struct folder, link)
        IBID_LIST_EACH (offer, &folder->offers, struct inquiry, in_queue) {
            if (peer && (strcmp(offer->peer, peer) != 0 || !ibid_span_is(name, folder->settings->name)))
                continue;
            if (offer == folder->offer)
                job_cancel(&folder->job);
            else
                inquiry_conclude(offer, 503, "%s: stopped before it began", ibid_node_name(files->node));
        }
}

void folders_take_offer(struct files *files, struct inquiry *offer, struct ibid_span name)
{
    IBID_LIST_EACH (folder, &files->folders, struct folder, link) {
        const struct settings *settings = folder->settings;
        const bool may_write = settings->writers.count ? readers_include(&folder->accounts, &offer->account)
                                                       : is_with(folder, offer->peer);
        if (settings->direction == RECEIVE && ibid_span_is(name, settings->name) && may_write) {
            ibid_list_append(&folder->offers, &offer->in_queue);
            advance(folder);
            return;
        }
    }
    inquiry_conclude(
        offer, 403,
        "%s has no folder %.*s that receives from %s; it needs one under `folders:` with that peer, or "
        "with its account among the writers",
        ibid_node_name(files->node), IBID_SPAN_ARGS(name), offer->peer);
}
