/* A read-only view of the node over HTTP, for people and for monitoring. */
#include "metrics.h"
#include "page.h"
#include "targets.h"

#include <ibid/http.h>
#include <ibid/service.h>
#include <stdlib.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct visit {
    struct ibid_port port;
    const struct ibid_node *node;
};

static void write_health(struct ibid_buffer *page, const struct ibid_node *node)
{
    (void)node;
    ibid_buffer_add(page, IBID_SPAN("ok"));
}

static void write_status(struct ibid_buffer *page, const struct ibid_node *node)
{
    char *status = ibid_node_status(node);

    ibid_buffer_add(page, ibid_span_of(status));
    free(status);
}

static void write_from_status(struct ibid_buffer *page, const struct ibid_node *node,
                              void (*write)(struct ibid_buffer *page, const json_t *status))
{
    char *text = ibid_node_status(node);
    json_t *status = json_loads(text, 0, NULL);

    write(page, status);
    json_decref(status);
    free(text);
}

static void write_metrics(struct ibid_buffer *page, const struct ibid_node *node)
{
    write_from_status(page, node, metrics_write);
}

static void write_targets(struct ibid_buffer *page, const struct ibid_node *node)
{
    write_from_status(page, node, targets_write);
}

static void write_page(struct ibid_buffer *page, const struct ibid_node *node)
{
    (void)node;
    page_write(page);
}

static const struct route {
    const char *path;
    const char *type;
    void (*write)(struct ibid_buffer *page, const struct ibid_node *node);
    const char *summary;
} routes[] = {
    {"/", "text/html; charset=utf-8", write_page, "the node at a glance, for a browser"},
    {"/healthz", PLAIN_TEXT, write_health, "\"ok\" while the node runs"},
    {"/status", "application/json", write_status, "peers and their traffic, as JSON"},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics, "the same, for Prometheus"},
    {"/targets", "application/json", write_targets, "the peers, for Prometheus to discover"},
};

static void write_index(struct ibid_buffer *page, const struct ibid_node *node)
{
    ibid_buffer_printf(page, "no such page; ibid node %s has these:\n\n", ibid_node_name(node));
    for (size_t i = 0; i < IBID_COUNT_OF(routes); i++)
        ibid_buffer_printf(page, "%-10s %s\n", routes[i].path, routes[i].summary);
}

static const struct route *find_route(struct ibid_span target)
{
    struct ibid_span path;

    ibid_span_cut(&target, '?', &path);
    for (size_t i = 0; i < IBID_COUNT_OF(routes); i++)
        if (ibid_span_is(path, routes[i].path))
            return &routes[i];
    return NULL;
}

static void on_head(struct ibid_port *port, const struct ibid_head *request)
{
    const struct ibid_node *node = IBID_OWNER(port, struct visit, port)->node;
    const struct route *route = find_route(request->target);
    struct ibid_head reply = {.status = 200};
    const char *type = PLAIN_TEXT;
    struct ibid_buffer headers = {0};
    struct ibid_buffer page = {0};

    if (!route) {
        reply.status = 404;
        write_index(&page, node);
    } else if (!ibid_span_is(request->method, "GET") && !ibid_span_is(request->method, "HEAD")) {
        reply.status = 405;
        ibid_headers_add(&headers, IBID_SPAN("Allow"), IBID_SPAN("GET, HEAD"));
        ibid_buffer_add(&page, IBID_SPAN("the admin service is read-only\n"));
    } else {
        type = route->type;
        route->write(&page, node);
        if (route->write == write_page)
            page_add_policy(&headers);
    }
    ibid_headers_add_date(&headers, ibid_loop_date(ibid_node_loop(node)));
    ibid_headers_add(&headers, IBID_SPAN("Content-Type"), ibid_span_of(type));
    ibid_headers_add(&headers, IBID_SPAN("X-Content-Type-Options"), IBID_SPAN("nosniff"));
    ibid_headers_add(&headers, IBID_SPAN("Cache-Control"), IBID_SPAN("no-store"));
    reply.headers = ibid_buffer_span(&headers);
    ibid_port_send(port, &reply, ibid_buffer_span(&page));
    ibid_buffer_free(&headers);
    ibid_buffer_free(&page);
}

static void ignore(struct ibid_port *port, struct ibid_span bytes)
{
    (void)port;
    (void)bytes;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    free(IBID_OWNER(port, struct visit, port));
}

static void begin_visit(void *node, struct ibid_port *asker)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = ignore, .end = ignore, .closed = on_closed};
    struct visit *visit = ibid_alloc(sizeof *visit);

    *visit = (struct visit){.port.events = &events, .node = node};
    ibid_port_join(ibid_node_loop(node), asker, &visit->port);
}

static void *admin_start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    return ibid_http_server_open(ibid_node_loop(node), ibid_node_name(node), settings, begin_visit, node,
                                 error);
}

static void admin_refresh(void *server, const void *settings)
{
    ibid_http_server_refresh(server, settings);
}

static bool admin_is_drained(const void *server)
{
    return ibid_http_server_is_drained(server);
}

static void admin_drain(void *server)
{
    ibid_http_server_drain(server);
}

static void admin_stop(void *server)
{
    ibid_http_server_close(server);
}

IBID_SERVICE(.name = "admin", .summary = "Health, status and Prometheus metrics, read-only",
             .options = {ibid_http_server_options, sizeof(struct ibid_http_server_settings),
                         ibid_http_server_check},
             .start = admin_start, .drain = admin_drain, .is_drained = admin_is_drained, .stop = admin_stop,
             .refresh = admin_refresh, .may_overlap = true);
