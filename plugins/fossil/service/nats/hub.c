/* All goes by one beat: summarize the repository, give notice if it has changed, begin a pull if one is
 * wanted. That bounds the rate of both, and serves every route by which a repository can change. */
#include "service/nats/hub.h"

#include "service/nats/answerer.h"
#include "service/nats/puller.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define DAY (86400 * IBID_SECOND)

enum { MAX_PASSWORD = 1024 };

struct hub {
    const struct hub_settings *settings;
    struct endpoint *endpoint; /* NULL once closed */
    struct answerer answerer;
    struct puller *puller;
    struct ibid_timer beat; /* stopped while a summary is made */
    struct ibid_error logged;

    struct hash announced; /* the state in the last notice */
    uint64_t notice_due;   /* whether or not that changes */
    bool owes_hello;
    bool has_been_warned; /* of a bad notice */

    /* A worker's while a summary is made. */
    char *repository;
    bool with_unversioned;
    struct repo_summary summary;
    bool is_summarized;
    struct ibid_error failure;
};

static void destroy(struct hub *hub)
{
    free(hub->repository);
    free(hub);
}

static void announce_if_due(struct hub *hub)
{
    const uint64_t now = ibid_loop_now(hub->endpoint->loop);
    const bool has_changed = strcmp(hub->announced.hex, hub->summary.state.hex) != 0;

    if (hub->endpoint->max_payload == 0 || !(has_changed || hub->owes_hello || now >= hub->notice_due))
        return;
    notice_publish(hub->endpoint, &hub->summary, hub->owes_hello);
    hub->announced = hub->summary.state;
    hub->notice_due = now + hub->settings->remind_interval;
    hub->owes_hello = false;
}

static void summary(void *context)
{
    struct hub *hub = context;

    hub->is_summarized =
        repo_summary_update(&hub->summary, hub->repository, hub->with_unversioned, &hub->failure);
}

static void on_summarized(void *context)
{
    struct hub *hub = context;

    if (!hub->endpoint) {
        destroy(hub);
        return;
    }
    ibid_timer_start(&hub->beat, hub->settings->interval);
    if (hub->is_summarized) {
        hub->logged.text[0] = '\0';
        announce_if_due(hub);
        puller_advance(hub->puller, &hub->summary.state);
    } else if (strcmp(hub->logged.text, hub->failure.text) != 0) {
        hub->logged = hub->failure;
        ibid_log(IBID_WARNING, "fossil: cannot look for changes: %s", hub->failure.text);
    }
}

static void on_beat(void *context)
{
    struct hub *hub = context;

    ibid_loop_work(hub->endpoint->loop, summary, on_summarized, hub);
}

static void on_connected(void *context, const char *url)
{
    struct hub *hub = context;

    ibid_log(IBID_INFO, "fossil: %s is hub %s at %s", hub->repository, hub->endpoint->id.text, url);
    hub->owes_hello = true;
    /* A hub that is not ibid will not return the greeting. */
    puller_note(hub->puller, &(struct notice){.is_hello = true});
}

static void on_requested(void *context, const struct ibid_nats_message *request)
{
    struct hub *hub = context;

    answerer_take(&hub->answerer, request);
}

static void on_notified(void *context, struct ibid_span body)
{
    struct hub *hub = context;
    struct notice notice;
    struct ibid_error error;

    if (!notice_read(&notice, body, &error)) {
        ibid_log(hub->has_been_warned ? IBID_DEBUG : IBID_WARNING, "fossil: ignored a notice on %s: %s",
                 hub->endpoint->notices.text, error.text);
        hub->has_been_warned = true;
        return;
    }
    if (notice.is_hello)
        hub->notice_due = 0;
    puller_note(hub->puller, &notice);
}

/* The caller frees it. */
static char *read_password(const char *path, struct ibid_error *error)
{
    char bytes[MAX_PASSWORD + 1];
    FILE *file = fopen(path, "re");
    const size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    const int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    struct ibid_span text = ibid_span(bytes, size);
    if (ibid_span_starts_with(text, BYTE_ORDER_MARK))
        text = ibid_span_after(text, strlen(BYTE_ORDER_MARK));
    text = ibid_span_trim(text);

    if (failure)
        ibid_fail(error, "cannot read %s: %s", path, strerror(failure));
    else if (text.size == 0 || size > MAX_PASSWORD || memchr(text.data, '\n', text.size))
        ibid_fail(error, "%s must hold a password on one line, in at most %d bytes", path, MAX_PASSWORD);
    else
        return ibid_copy(text);
    return NULL;
}

struct hub *hub_open(struct ibid_loop *loop, const struct hub_settings *settings, const char *repository,
                     const char *project_code, struct dispatcher *dispatcher, struct ibid_error *error)
{
    static const struct endpoint_events events = {on_connected, on_requested, on_notified};
    char *password = settings->password_file ? read_password(settings->password_file, error) : NULL;

    if (settings->password_file && !password)
        return NULL;

    struct hub *hub = ibid_alloc(sizeof *hub);
    *hub = (struct hub){.settings = settings,
                        .repository = ibid_copy(ibid_span_of(repository)),
                        .with_unversioned = settings->unversioned};
    hub->endpoint = endpoint_open(loop, &settings->endpoint, project_code, &events, hub, error);
    if (!hub->endpoint) {
        free(password);
        destroy(hub);
        return NULL;
    }

    const struct sync_options pull = {.repository = repository,
                                      .pulls = true,
                                      .with_unversioned = settings->unversioned,
                                      .user = settings->user,
                                      .password = password,
                                      .peer = "nats"};
    hub->puller = puller_new(hub->endpoint, &pull, settings->interval);
    free(password);
    answerer_init(&hub->answerer, hub->endpoint, dispatcher);
    ibid_timer_init(&hub->beat, loop, on_beat, hub);
    ibid_timer_start(&hub->beat, 0);
    return hub;
}

void hub_report(const struct hub *hub, const char *name, struct ibid_report *report)
{
    puller_report(hub->puller, name, report);
}

void hub_close(struct hub *hub)
{
    if (!hub)
        return;
    puller_close(hub->puller);
    answerer_close(&hub->answerer);
    endpoint_close(hub->endpoint);
    hub->endpoint = NULL;
    if (!ibid_timer_running(&hub->beat))
        return;
    ibid_timer_stop(&hub->beat);
    destroy(hub);
}

static bool check_settings(const void *given, struct ibid_error *error)
{
    const struct hub_settings *settings = given;

    if (!settings->user != !settings->password_file)
        return ibid_fail(error, "\"%s\" is half of a pair; give both user and password_file",
                         settings->user ? "user" : "password_file");
    return ibid_nats_check(&settings->endpoint.broker, error);
}

static const struct ibid_option rows[] = {
    IBID_NATS_OPTIONS(USUAL_PREFIX),
    {IBID_OPTION(struct endpoint_settings, timeout, DURATION), .fallback = "30s",
     .least = 100 * IBID_MILLISECOND, .most = DAY,
     .help = "How long a request or reply may make no progress"},
    {IBID_OPTION(struct hub_settings, user, TEXT), .help = "The Fossil user to pull as, in place of nobody"},
    {IBID_OPTION(struct hub_settings, password_file, PATH), .help = "A file that holds that user's password"},
    {IBID_OPTION(struct hub_settings, unversioned, BOOL), .fallback = "true",
     .help = "Whether to pull and announce unversioned files"},
    {IBID_OPTION(struct hub_settings, interval, DURATION), .fallback = "500ms",
     .least = 10 * IBID_MILLISECOND, .most = DAY,
     .help = "How often to look for changes, and so the least time between notices, and between pulls"},
    {IBID_OPTION(struct hub_settings, remind_interval, DURATION), .fallback = "10m",
     .least = 100 * IBID_MILLISECOND, .most = DAY,
     .help = "How often to repeat the last notice, in case it was lost"},
    {0},
};

const struct ibid_options hub_options = {rows, sizeof(struct hub_settings), check_settings};
