#include "service/nats/puller.h"

#include "service/nats/caller.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_PAUSE (300 * IBID_SECOND)

enum {
    MAX_SOURCES = 1024,
    MAX_MISSES = 5, /* then a hub is taken to have gone. It says hello when it is back */
};

/* A hub that may have something that this one lacks. */
struct source {
    struct ibid_list link;
    struct notice notice; /* its latest */
    bool has_news;        /* that came after the pull under way began */
    unsigned misses;      /* pulls since then that did not reach it */
    uint64_t pause;
    uint64_t due;
};

struct puller {
    struct endpoint *endpoint; /* NULL once closed */
    struct sync_options options;
    char *repository, *user, *password;
    uint64_t first_pause;
    struct ibid_list sources;
    size_t source_count;
    struct ibid_error logged;

    /* Of the pull under way. */
    struct source *source;
    struct run *run;
    struct caller caller;
};

static void forget(struct puller *puller, struct source *source)
{
    ibid_list_remove(&source->link);
    puller->source_count--;
    free(source);
}

static void destroy(struct puller *puller)
{
    IBID_LIST_EACH (source, &puller->sources, struct source, link)
        forget(puller, source);
    free(puller->repository);
    free(puller->user);
    free(puller->password);
    free(puller);
}

static void count_miss(struct puller *puller, struct source *source)
{
    if (++source->misses == MAX_MISSES)
        forget(puller, source);
}

static const char *name_of(const struct source *source)
{
    return source->notice.hub.text[0] ? source->notice.hub.text : "(unnamed)";
}

static void note_success(struct puller *puller, struct source *source, const struct tally *tally)
{
    const uint64_t artifacts = tally->artifacts.received;
    const uint64_t files = tally->unversioned.received;
    const uint64_t rows = tally->rows.received;

    ibid_log(artifacts || files || rows ? IBID_INFO : IBID_DEBUG,
             "fossil: %s: pulled %" PRIu64 " artifacts, %" PRIu64 " unversioned files and %" PRIu64
             " rows from hub %s",
             puller->repository, artifacts, files, rows, name_of(source));
    puller->logged.text[0] = '\0';
    source->pause = 0;
    /* Ibid names itself in its notices. So if it answered for an unnamed one, it got in before the sender. */
    if (!source->notice.hub.text[0] && !source->notice.is_hello && puller->caller.hub.text[0])
        count_miss(puller, source);
    else if (!source->has_news)
        forget(puller, source);
}

static void note_failure(struct puller *puller, struct source *source, const char *why)
{
    const bool was_answered = puller->caller.has_been_answered;
    const bool is_news =
        (was_answered || source->notice.hub.text[0]) && strcmp(puller->logged.text, why) != 0;

    ibid_log(is_news ? IBID_WARNING : IBID_DEBUG, "fossil: %s: cannot pull from hub %s: %s",
             puller->repository, name_of(source), why);
    if (is_news)
        ibid_fail(&puller->logged, "%s", why);
    source->due = ibid_loop_now(puller->endpoint->loop) +
                  ibid_back_off(&source->pause, puller->first_pause, LONGEST_PAUSE);
    if (!was_answered)
        count_miss(puller, source);
}

static void on_pulled(void *context, const struct tally *tally, const char *failure)
{
    struct puller *puller = context;
    struct source *source = puller->source;

    puller->source = NULL;
    puller->run = NULL;
    if (!puller->endpoint)
        destroy(puller);
    else if (failure)
        note_failure(puller, source, failure);
    else
        note_success(puller, source, tally);
}

static void pull_from(struct puller *puller, struct source *source)
{
    static const struct run_events events = {.done = on_pulled};

    source->has_news = false;
    ibid_list_append(&puller->sources, &source->link); /* so that each gets a turn */
    puller->source = source;
    caller_init(&puller->caller, puller->endpoint->loop, puller->endpoint, &source->notice.hub);
    puller->run =
        run_begin(puller->endpoint->loop, &puller->options, &puller->caller.carrier, &events, puller);
}

/* The pull that a hub makes as it connects is a guess. If someone only listens on that subject, nothing says
 * that no answer will come. */
static bool is_guessing(const struct puller *puller)
{
    const struct notice *notice = &puller->source->notice;

    return notice->is_hello && !notice->hub.text[0] && !puller->caller.has_been_answered;
}

void puller_advance(struct puller *puller, const struct hash *state)
{
    if ((puller->run && !is_guessing(puller)) || puller->endpoint->max_payload == 0)
        return;
    IBID_LIST_EACH (source, &puller->sources, struct source, link) {
        if (source == puller->source)
            continue;
        if (strcmp(source->notice.state.hex, state->hex) == 0) {
            forget(puller, source);
        } else if (source->due <= ibid_loop_now(puller->endpoint->loop)) {
            if (puller->run)
                run_cancel(puller->run);
            else
                pull_from(puller, source);
            return;
        }
    }
}

static struct source *source_for(struct puller *puller, const struct peer_id *hub)
{
    IBID_LIST_EACH (source, &puller->sources, struct source, link)
        if (strcmp(source->notice.hub.text, hub->text) == 0)
            return source;
    if (puller->source_count == MAX_SOURCES)
        return NULL;

    struct source *source = ibid_alloc(sizeof *source);
    ibid_list_append(&puller->sources, &source->link);
    puller->source_count++;
    return source;
}

void puller_note(struct puller *puller, const struct notice *notice)
{
    struct source *source = source_for(puller, &notice->hub);

    if (!source)
        return;
    source->notice = *notice;
    source->has_news = true;
    source->misses = 0;
    source->due = 0;
}

void puller_report(const struct puller *puller, const char *name, struct ibid_report *report)
{
    struct ibid_activity activity = {name, IBID_ACTIVITY_FAILED, .detail = puller->logged.text};

    if (puller->run) {
        run_report(puller->run, name, report);
        return;
    }
    if (puller->endpoint->max_payload == 0)
        activity.detail = "not connected to NATS";
    else if (!puller->logged.text[0] || !puller->source_count)
        activity = (struct ibid_activity){name, IBID_ACTIVITY_IDLE, .detail = "listening for other hubs"};
    ibid_report_add(report, &activity);
}

static char *copy_or_null(const char *text)
{
    return text ? ibid_copy(ibid_span_of(text)) : NULL;
}

struct puller *puller_new(struct endpoint *endpoint, const struct sync_options *options, uint64_t first_pause)
{
    struct puller *puller = ibid_alloc(sizeof *puller);

    *puller = (struct puller){.endpoint = endpoint, .options = *options, .first_pause = first_pause};
    puller->options.repository = puller->repository = copy_or_null(options->repository);
    puller->options.user = puller->user = copy_or_null(options->user);
    puller->options.password = puller->password = copy_or_null(options->password);
    ibid_list_init(&puller->sources);
    return puller;
}

void puller_close(struct puller *puller)
{
    puller->endpoint = NULL;
    if (!puller->run) {
        destroy(puller);
        return;
    }
    caller_stop(&puller->caller, "the hub is stopping");
    run_cancel(puller->run);
}
