#include "node/services.h"

#include "link/session/session.h"

#include <ibid/file.h>
#include <stdlib.h>

#define SERVICE_RETRY_PAUSE (5 * IBID_SECOND)

const struct ibid_service *service_named(const struct ibid_node *node, struct ibid_span name, void **state)
{
    if (ibid_span_is(name, queue_commands.name)) {
        *state = node->queues;
        return &queue_commands;
    }
    for (size_t i = 0; i < node->config->service_count; i++) {
        const struct ibid_service *service = &node->config->services[i].plugin->service;
        if (node->services[i] && ibid_span_is(name, service->name)) {
            *state = node->services[i];
            return service;
        }
    }
    return NULL;
}

static void free_port(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    free(port);
}

/* Joins `asker` to a port that is only there to be aborted. */
static struct ibid_port *dead_end(const struct ibid_node *node, struct ibid_port *asker)
{
    static const struct ibid_port_events events = {.closed = free_port};
    struct ibid_port *port = ibid_alloc(sizeof *port);

    port->events = &events;
    ibid_port_join(node->loop, asker, port);
    return port;
}

/* `why` may be NULL. */
static bool allows_bulk(const struct session *session, struct ibid_error *why)
{
    if (session->config->bulk)
        return ration_allows(session, PRIORITY_BULK, false, why);
    return why && ibid_fail(why, "%s: the link to %s has \"bulk: false\"",
                            session->peer->network->config->node, session->peer->name);
}

void services_answer(void *context, struct ibid_port *asker, const char *peer, struct hop_options *hop)
{
    struct ibid_node *node = context;
    const char *name = node->config->node;
    struct ibid_error why;
    void *state;

    if (!hop->service.size) {
        router_ask(&node->router, asker, peer, hop);
        return;
    }
    const struct ibid_service *service = service_named(node, hop->service, &state);
    if (!service || !service->answer)
        ibid_port_abort(dead_end(node, asker), 404, "%s has no %.*s service", name,
                        IBID_SPAN_ARGS(hop->service));
    else if (node->router.draining)
        ibid_port_abort(dead_end(node, asker), 503, "%s is stopping", name);
    else if (!allows_bulk(peer_get(&node->network, peer)->session, &why))
        ibid_port_abort(dead_end(node, asker), 503, "%s", why.text);
    else
        service->answer(state, asker, peer);
}

static struct session *session_with(const struct ibid_node *node, const char *name)
{
    const struct peer *peer = peer_find(&node->network, ibid_span_of(name));
    return peer ? peer->session : NULL;
}

void ibid_node_call(struct ibid_node *node, struct ibid_port *asker, const char *peer, const char *service,
                    struct ibid_span request)
{
    const struct hop_options hop = {.priority = PRIORITY_BULK, .service = ibid_span_of(service)};
    struct session *session = session_with(node, peer);
    const char *name = node->config->node;
    struct ibid_error why;

    if (!session) {
        ibid_port_abort(dead_end(node, asker), 503, "%s: no link to %s is up", name, peer);
    } else if (!allows_bulk(session, &why)) {
        ibid_port_abort(dead_end(node, asker), 503, "%s", why.text);
    } else {
        asker_ask(session, asker, NULL, &hop);
        ibid_port_send(asker, &(struct ibid_head){.method = IBID_SPAN("POST"), .target = IBID_SPAN("/")},
                       request);
    }
}

bool ibid_node_binding(const struct ibid_node *node, const char *peer, uint8_t binding[IBID_BINDING_SIZE])
{
    const struct session *session = session_with(node, peer);

    if (!session || !allows_bulk(session, NULL))
        return false;
    memcpy(binding, session->connection->binding, IBID_BINDING_SIZE);
    return true;
}

static void on_peer_changed(struct peer_watcher *watcher, struct peer *peer)
{
    const struct ibid_node *node = IBID_OWNER(watcher, struct ibid_node, watcher);

    if (!peer->session || !allows_bulk(peer->session, NULL) || peer->session->announced)
        return;
    peer->session->announced = true;
    for (size_t i = 0; i < node->config->service_count; i++) {
        const struct ibid_service *service = &node->config->services[i].plugin->service;
        if (node->services[i] && service->peer_up)
            service->peer_up(node->services[i], peer->name);
    }
}

void service_tell_of_peers(const struct ibid_node *node, size_t index)
{
    const struct ibid_service *service = &node->tenures[index].use->plugin->service;

    IBID_LIST_EACH (peer, &node->network.peers, struct peer, in_network)
        if (service->peer_up && peer->session && peer->session->announced && peer->session->config->bulk)
            service->peer_up(node->services[index], peer->name);
}

bool service_start_or_postpone(struct ibid_node *node, size_t index, struct ibid_error *error)
{
    struct ibid_error trouble;

    node->services[index] = tenure_start(&node->tenures[index], node, error);
    if (node->services[index])
        return true;
    if (ibid_disk_has_room(node->config->state_dir, &trouble))
        return false;
    ibid_log(IBID_ERROR, "a service will start when it can, since %s: %s", trouble.text, error->text);
    node->service_failure = *error;
    services_retry_later(node);
    return true;
}

void services_retry_later(struct ibid_node *node)
{
    for (size_t i = 0; i < node->config->service_count; i++)
        if (!node->services[i])
            ibid_timer_start(&node->service_retry, SERVICE_RETRY_PAUSE);
}

static void start_postponed(void *context)
{
    struct ibid_node *node = context;

    for (size_t i = 0; i < node->config->service_count; i++) {
        struct ibid_error error;
        if (node->services[i])
            continue;
        node->services[i] = tenure_start(&node->tenures[i], node, &error);
        if (node->services[i]) {
            ibid_log(IBID_INFO, "the %s service has started", node->tenures[i].use->plugin->name);
            service_tell_of_peers(node, i);
        } else {
            node->service_failure = error;
        }
    }
    services_retry_later(node);
}

void services_init(struct ibid_node *node)
{
    ibid_timer_init(&node->service_retry, node->loop, start_postponed, node);
    node->watcher.changed = on_peer_changed;
    ibid_list_append(&node->network.watchers, &node->watcher.in_network);
}
