#include "server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* A refused client holds a descriptor until it has read why. Past this many, there is no explanation. */
enum { MOST_REFUSED = 256 };
enum { SECONDS_BEFORE_PROBING = 300 };

const struct ibid_option ibid_http_server_options[] = {
    {IBID_OPTION(struct ibid_http_server_settings, listen, ADDRESS), .required = true,
     .help = "The address on which to serve"},
    {IBID_OPTION(struct ibid_http_server_settings, max_connections, NUMBER), .fallback = "10000", .least = 1,
     .most = 1000000, .help = "Clients connected at once; any more get 503"},
    {IBID_OPTION(struct ibid_http_server_settings, client_timeout, DURATION), .fallback = "60s",
     .least = IBID_MILLISECOND, .help = "How long a client may stall in sending a request or taking a reply"},
    {IBID_OPTION(struct ibid_http_server_settings, idle_timeout, DURATION), .fallback = "5m",
     .least = IBID_MILLISECOND, .help = "How long a connection is kept between requests"},
    {IBID_OPTION(struct ibid_http_server_settings, cert_file, PATH),
     .help = "Serve TLS with this certificate, followed by its chain, in PEM form"},
    {IBID_OPTION(struct ibid_http_server_settings, key_file, PATH),
     .help = "The certificate's private key, in PEM form and not encrypted"},
    {IBID_OPTION(struct ibid_http_server_settings, forwarded_for, BOOL), .fallback = "false",
     .help = "Add X-Forwarded-For, X-Forwarded-Proto and X-Forwarded-Host to requests"},
    {0},
};

/* Leaves `tls` NULL if the settings ask for none. */
static bool load_tls(const struct ibid_http_server_settings *settings, struct ibid_tls **tls,
                     struct ibid_error *error)
{
    *tls = NULL;
    if (!settings->cert_file)
        return !settings->key_file || ibid_fail(error, "\"key_file\" needs a \"cert_file\"");
    if (!settings->key_file)
        return ibid_fail(error, "\"cert_file\" needs a \"key_file\", which may be the same file");
    *tls = ibid_tls_for_server(settings->cert_file, settings->key_file, error);
    return *tls != NULL;
}

bool ibid_http_server_check(const void *settings, struct ibid_error *error)
{
    struct ibid_tls *tls;
    const bool loaded = load_tls(settings, &tls, error);

    ibid_tls_free(tls);
    return loaded;
}

/* Nothing else would reveal a client that has vanished from a quiet stream. */
static void probe_when_quiet(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){SECONDS_BEFORE_PROBING}, sizeof(int));
}

static void on_accepted(void *context, int fd, const char *remote)
{
    static const struct ibid_fault too_many = {503, "this node has too many clients; see max_connections"};
    struct ibid_http_server *server = context;
    const bool is_full = server->served_count >= server->settings.max_connections;

    if (is_full && server->refused_count == MOST_REFUSED) {
        close(fd);
        return;
    }
    server->refused_count += is_full;
    server->served_count += !is_full;
    probe_when_quiet(fd);
    session_start(server, fd, remote, is_full ? &too_many : NULL);
}

static void server_free(struct ibid_http_server *server)
{
    ibid_tls_free(server->tls);
    ibid_buffer_free(&server->scratch);
    ibid_buffer_free(&server->rewritten);
    free(server->name);
    free(server);
}

struct ibid_http_server *ibid_http_server_open(struct ibid_loop *loop, const char *name,
                                               const struct ibid_http_server_settings *settings,
                                               ibid_http_answerer *ask, void *context,
                                               struct ibid_error *error)
{
    struct ibid_http_server *server = ibid_alloc(sizeof *server);

    *server = (struct ibid_http_server){.loop = loop, .settings = *settings, .ask = ask, .context = context};
    ibid_list_init(&server->sessions);
    server->name = ibid_copy(ibid_span_of(name));
    if (load_tls(settings, &server->tls, error))
        server->listener = ibid_listen(loop, settings->listen, on_accepted, server, error);
    if (server->listener)
        return server;
    server_free(server);
    return NULL;
}

void ibid_http_server_refresh(struct ibid_http_server *server,
                              const struct ibid_http_server_settings *settings)
{
    struct ibid_error error;
    struct ibid_tls *tls;

    if (!load_tls(settings, &tls, &error)) {
        ibid_log(IBID_WARNING, "keeping the old certificate for %s: %s", settings->listen, error.text);
        return;
    }
    ibid_tls_free(server->tls);
    server->tls = tls;
}

void ibid_http_server_drain(struct ibid_http_server *server)
{
    ibid_listener_close(server->listener);
    server->listener = NULL;
    sessions_drain(&server->sessions);
}

bool ibid_http_server_is_drained(const struct ibid_http_server *server)
{
    return sessions_are_flushed(&server->sessions);
}

static void free_if_unused(struct ibid_http_server *server)
{
    if (server->closed && server->served_count + server->refused_count == 0)
        server_free(server);
}

void server_release(struct ibid_http_server *server, bool was_refused)
{
    server->refused_count -= was_refused;
    server->served_count -= !was_refused;
    free_if_unused(server);
}

void ibid_http_server_close(struct ibid_http_server *server)
{
    if (!server)
        return;
    ibid_listener_close(server->listener);
    sessions_abort(&server->sessions);
    server->closed = true;
    free_if_unused(server);
}
