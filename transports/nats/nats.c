/* A link through a NATS server, to which both ends dial out. This file keeps one session going, for ever. */
#include "session.h"

#include <errno.h>
#include <ibid/transport.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define FIRST_PAUSE (100 * IBID_MILLISECOND)
/* A session that ends sooner than this counts as a failed attempt. */
#define SETTLED (10 * IBID_SECOND)

enum {
    /* Nothing urgent can pass a packet that has been sent. */
    LARGEST_PACKET = 16000,
    MAX_SERVERS = 32,
};

struct candidate {
    struct server server;
    struct ibid_error logged; /* why it last failed, so that the log says so once */
};

struct nats {
    struct ibid_link *link;
    const struct settings *settings;
    struct subjects subjects;
    struct candidate *candidates;
    size_t turn;
    struct session *session;
    struct ibid_timer timer; /* ends the attempt if there is a session, and the pause if not */
    uint64_t pause;
    uint64_t connected_at;
    bool is_connected;
    size_t mtu; /* at the latest server; 0 before the first */
};

static uint64_t now(const struct nats *nats)
{
    return ibid_loop_now(ibid_link_loop(nats->link));
}

static void choose_subjects(struct nats *nats)
{
    subjects_init(&nats->subjects, nats->settings->prefix, ibid_link_node(nats->link),
                  ibid_link_peer(nats->link));
}

static void on_ended(void *context, const char *why)
{
    struct nats *nats = context;
    struct candidate *candidate = &nats->candidates[nats->turn];

    if (strcmp(candidate->logged.text, why) != 0)
        ibid_log(IBID_WARNING, "nats: %s %s: %s", nats->is_connected ? "lost" : "cannot connect to",
                 candidate->server.url, why);
    ibid_fail(&candidate->logged, "%s", why);
    session_close(nats->session);
    nats->session = NULL;

    if (nats->is_connected && now(nats) - nats->connected_at >= SETTLED)
        nats->pause = FIRST_PAUSE;
    nats->is_connected = false;
    nats->turn = (nats->turn + 1) % nats->settings->url.count;
    /* Each link's id shortens its pauses differently, so that a fleet does not return all at once. */
    ibid_timer_start(&nats->timer, nats->pause - nats->pause / 512 * (unsigned char)nats->subjects.id[0]);
    nats->pause = MIN(2 * nats->pause, nats->settings->reconnect_max);
}

static void on_connected(void *context, size_t max_payload)
{
    struct nats *nats = context;
    struct candidate *candidate = &nats->candidates[nats->turn];
    const size_t earlier_mtu = nats->mtu;

    nats->mtu = MIN(max_payload - ID_SIZE, LARGEST_PACKET);
    if (nats->mtu < earlier_mtu) {
        /* Connections made before would be stuck on their first full packet. A new address ends them. */
        choose_subjects(nats);
        on_ended(nats, "its max_payload is lower than the last server's, so the link starts afresh");
        return;
    }
    ibid_log(IBID_INFO, "nats: connected to %s as %s", candidate->server.url, nats->subjects.own.text);
    ibid_timer_stop(&nats->timer);
    candidate->logged.text[0] = '\0';
    nats->is_connected = true;
    nats->connected_at = now(nats);
}

static void on_received(void *context, struct ibid_span message)
{
    const struct nats *nats = context;

    if (!nats->is_connected || message.size <= ID_SIZE || message.size > ID_SIZE + LARGEST_PACKET)
        return;
    const struct subject from = subject_of_id(nats->settings->prefix, message.data);
    ibid_link_received(nats->link, ibid_span_of(from.text), ibid_span_after(message, ID_SIZE));
}

static void on_timer(void *context)
{
    static const struct session_events events = {on_connected, on_received, on_ended};
    struct nats *nats = context;
    struct ibid_error error;

    if (nats->session) {
        on_ended(nats, "it did not answer within connect_timeout");
        return;
    }
    struct plan *plan = plan_new(nats->settings, &nats->candidates[nats->turn].server);
    nats->session = session_open(ibid_link_loop(nats->link), plan, &nats->subjects, &events, nats, &error);
    if (nats->session)
        ibid_timer_start(&nats->timer, nats->settings->connect_timeout);
    else
        on_ended(nats, error.text);
}

static void nats_describe(void *state, struct ibid_line *line)
{
    const struct nats *nats = state;

    line->mtu = nats->mtu ? nats->mtu : LARGEST_PACKET;
    line->overhead = strlen("PUB  123\r\n\r\n") + strlen(nats->subjects.own.text) + ID_SIZE;
}

static void nats_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    struct nats *nats = state;

    if (nats->is_connected && packet.size <= nats->mtu)
        session_send(nats->session, to.size ? to : ibid_span_of(nats->subjects.dialled.text), packet);
}

static bool files_are_readable(const struct settings *settings, struct ibid_error *error)
{
    const char *const paths[] = {settings->ca_file, settings->cert_file, settings->key_file};
    struct login login;

    for (size_t i = 0; i < IBID_COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], R_OK) != 0)
            return ibid_fail(error, "cannot read %s: %s", paths[i], strerror(errno));
    return !settings->credentials_file || login_read(&login, settings->credentials_file, error);
}

static void *nats_open(struct ibid_link *link, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;

    if (!files_are_readable(settings, error))
        return NULL;

    struct nats *nats = ibid_alloc(sizeof *nats);
    *nats = (struct nats){.link = link, .settings = settings, .pause = FIRST_PAUSE};
    choose_subjects(nats);
    nats->candidates = ibid_alloc(settings->url.count * sizeof *nats->candidates);
    for (size_t i = 0; i < settings->url.count; i++)
        server_parse(&nats->candidates[i].server, settings->url.items[i], error);
    ibid_timer_init(&nats->timer, ibid_link_loop(link), on_timer, nats);
    ibid_timer_start(&nats->timer, 0);
    return nats;
}

static void nats_close(void *state)
{
    struct nats *nats = state;

    ibid_timer_stop(&nats->timer);
    session_close(nats->session);
    free(nats->candidates);
    free(nats);
}

static bool check_url(const struct settings *settings, const char *url, struct ibid_error *error)
{
    struct server server;

    if (!server_parse(&server, url, error))
        return false;
    if (*server.login.secret && settings->credentials_file)
        return ibid_fail(error, "it has credentials, and so has \"credentials_file\"; keep one");
    if (!server.is_tls && (settings->ca_file || settings->cert_file))
        return ibid_fail(error, "it must begin with tls:// to go with \"ca_file\" or \"cert_file\"");
    return true;
}

static bool check_settings(const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;

    if (settings->url.count == 0 || settings->url.count > MAX_SERVERS)
        return ibid_fail(error, "\"url\" must name from 1 to %d servers", MAX_SERVERS);
    for (size_t i = 0; i < settings->url.count; i++)
        if (!check_url(settings, settings->url.items[i], error))
            return ibid_fail(error, "\"url\" of server %zu: %s", i + 1, error->text);
    if (!prefix_is_valid(settings->prefix))
        return ibid_fail(error,
                         "\"prefix\" must be 1 to %d letters, digits, - or _, with single dots between",
                         MAX_PREFIX);
    if (!settings->cert_file != !settings->key_file)
        return ibid_fail(error, "\"%s\" is half of a pair; give both cert_file and key_file",
                         settings->cert_file ? "cert_file" : "key_file");
    return true;
}

#define DAY (86400 * IBID_SECOND)

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, url, TEXTS), .required = true,
     .help = "The server, as nats://HOST:PORT or tls://HOST:PORT, or a list to try in turn"},
    {IBID_OPTION(struct settings, prefix, TEXT), .fallback = "ibid",
     .help = "What every subject begins with; the same at both ends"},
    {IBID_OPTION(struct settings, credentials_file, PATH),
     .help = "A file that holds USER:PASSWORD or a token, or a NATS .creds file"},
    {IBID_OPTION(struct settings, ca_file, PATH), .help = "Authorities to trust beside the system's, in PEM"},
    {IBID_OPTION(struct settings, cert_file, PATH), .help = "A certificate to show the server, in PEM"},
    {IBID_OPTION(struct settings, key_file, PATH), .help = "That certificate's key"},
    {IBID_OPTION(struct settings, connect_timeout, DURATION), .fallback = "30s", .least = IBID_MILLISECOND,
     .most = DAY, .help = "How long to try each server"},
    {IBID_OPTION(struct settings, ping_interval, DURATION), .fallback = "60s",
     .least = 100 * IBID_MILLISECOND, .most = DAY,
     .help = "How often to ping the server, which is left after two go unanswered"},
    {IBID_OPTION(struct settings, reconnect_max, DURATION), .fallback = "60s", .least = FIRST_PAUSE,
     .most = DAY, .help = "The longest pause between attempts to reach a server"},
    {0},
};

IBID_TRANSPORT(.name = "nats", .summary = "Messages through a NATS server, to which both ends dial out",
               .options = {options, sizeof(struct settings), check_settings}, .open = nats_open,
               .close = nats_close, .describe = nats_describe, .send = nats_send);
