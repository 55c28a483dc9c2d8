#include "server.h"

#include <stdlib.h>
#include <unistd.h>

/* A refused client holds a descriptor until it has read why. Past this many, there is no explanation. */
enum { MOST_REFUSED = 256 };

const struct ibid_option ibid_http_server_options[] = {
    {IBID_OPTION(struct ibid_http_server_settings, listen, ADDRESS), .required = true,
     .help = "The address on which to serve"},
    {IBID_OPTION(struct ibid_http_server_settings, max_connections, NUMBER), .fallback = "10000", .least = 1,
     .most = 1000000, .help = "Clients connected at once; any more get 503"},
    {IBID_OPTION(struct ibid_http_server_settings, client_timeout, DURATION), .fallback = "60s",
     .least = IBID_MILLISECOND, .help = "How long a client may stall in sending a request or taking a reply"},
    {IBID_OPTION(struct ibid_http_server_settings, idle_timeout, DURATION), .fallback = "5m",
     .least = IBID_MILLISECOND, .help = "How long a connection is kept between requests"},
    {0},
};

static void on_accepted(void *context, int fd, const char *remote)
{
    static const struct ibid_fault too_many = {503, "ibid has too many clients; see max_connections"};
    struct ibid_http_server *server = context;
    const uint64_t limit = server->settings.max_connections;

    (void)remote;
    if (server->session_count >= limit + MOST_REFUSED) {
        close(fd);
        return;
    }
    server->session_count++;
    session_start(server, fd, server->session_count > limit ? &too_many : NULL);
}

struct ibid_http_server *ibid_http_server_open(struct ibid_loop *loop,
                                               const struct ibid_http_server_settings *settings,
                                               ibid_http_answerer *ask, void *context,
                                               struct ibid_error *error)
{
    struct ibid_http_server *server = ibid_alloc(sizeof *server);

    *server = (struct ibid_http_server){.loop = loop, .settings = *settings, .ask = ask, .context = context};
    ibid_list_init(&server->sessions);
    server->listener = ibid_listen(loop, settings->listen, on_accepted, server, error);
    if (server->listener)
        return server;
    free(server);
    return NULL;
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
    if (server->closed && server->session_count == 0) {
        ibid_buffer_free(&server->scratch);
        free(server);
    }
}

void server_release(struct ibid_http_server *server)
{
    server->session_count--;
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
