#include "router/router.h"

#include "link/session/session.h"
#include "runtime/runtime.h"
#include "router/match.h"
#include "router/transaction.h"

#include <stdlib.h>

static struct passage *of_near(struct ibid_port *port)
{
    return IBID_OWNER(port, struct passage, relay.near);
}

static struct passage *of_far(struct ibid_port *port)
{
    return IBID_OWNER(port, struct passage, relay.far);
}

static void free_if_unused(struct passage *passage)
{
    if (relay_is_joined(&passage->relay))
        return;
    passage->router->active -= passage->counted;
    if (passage->peer)
        passage->peer->active -= passage->counted;
    ibid_list_remove(&passage->in_router);
    ibid_buffer_free(&passage->hops);
    ibid_buffer_free(&passage->cookies.pairs);
    routing_release(passage->routing);
    free(passage);
}

static void on_reply_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct passage *passage = of_far(port);

    if (passage->is_write)
        gate_note_write(&passage->router->gate);
    access_note_reply(passage->access, head);
    cookie_sessions_note_reply(&passage->router->cookie_sessions, &passage->cookies, head);
    ibid_port_send_head(&passage->relay.near, head);
    gate_reply_head(passage, head);
}

static void on_reply_data(struct ibid_port *port, struct ibid_span data)
{
    struct passage *passage = of_far(port);

    gate_reply_data(passage, data);
    access_note_data(passage->access, data);
    /* One slow client must not hold up those who share its reply. */
    if (gate_is_awaited(passage))
        ibid_port_send_data(&passage->relay.near, data);
    else if (ibid_port_open(&passage->relay.near))
        relay_reply_data(port, data);
    else
        ibid_port_abort(port, IBID_CANCELLED, "the client has gone");
}

static void on_reply_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct passage *passage = of_far(port);

    if (passage->is_write)
        gate_note_write(&passage->router->gate);
    ibid_port_send_end(&passage->relay.near, trailers);
    gate_reply_end(passage, trailers);
}

static void on_far_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct passage *passage = of_far(port);

    passage->relay.far_joined = false;
    if (fault && passage->is_write)
        gate_note_write(&passage->router->gate);
    if (fault)
        ibid_port_abort(&passage->relay.near, fault->status, "%s", fault->why);
    gate_finish(passage, fault);
    free_if_unused(passage);
}

void passage_go(struct passage *passage, const struct ibid_head *request)
{
    static const struct ibid_port_events events = {.head = on_reply_head,
                                                   .data = on_reply_data,
                                                   .end = on_reply_end,
                                                   .resumed = relay_far_resumed,
                                                   .closed = on_far_closed};
    struct depot *depot = passage->router->depot;

    passage->relay.far.events = &events;
    passage->relay.far_joined = true;
    if (!passage->is_write || !depot || !depot->take(depot, passage, request))
        route_ask(passage->route, &passage->router->errands, &passage->relay.far, &passage->hop);
    ibid_port_send_head(&passage->relay.far, request);
    /* The answerer may not want the body yet. */
    if (ibid_port_blocked(&passage->relay.far))
        ibid_port_pause(&passage->relay.near);
    if (passage->request_ended)
        ibid_port_send_end(&passage->relay.far, IBID_SPAN(""));
}

static const struct route *find_route(const struct routing *routing, const struct address *address)
{
    for (size_t i = 0; i < routing->config->pipeline_count; i++)
        if (pipeline_matches(routing->routes[i].pipeline, address))
            return &routing->routes[i];
    return NULL;
}

/* Notes the nodes that the request has passed. False if it is going round in a loop. */
static bool note_hops(struct passage *passage)
{
    struct ibid_span hops = passage->given_hop->hops;
    size_t count = 0;

    for (struct ibid_span hop; ibid_span_cut(&hops, ',', &hop);) {
        if (++count >= MAX_HOPS || !ibid_name_is_valid(hop) || ibid_span_is(hop, passage->config->node))
            return false;
        ibid_words_add(&passage->hops, hop);
    }
    ibid_words_add(&passage->hops, ibid_span_of(passage->from));
    passage->hop.hops = ibid_buffer_span(&passage->hops);
    return true;
}

static bool was_admitted(const struct passage *passage)
{
    return passage->from && passage->given_hop->was_admitted;
}

static bool is_past_its_share(const struct passage *passage)
{
    return passage->peer && !was_admitted(passage) &&
           !share_has_room(passage->peer->active, passage->router->active, passage->config->max_active);
}

/* Finds the request's route, or else answers or aborts it. */
static bool admit(struct passage *passage, const struct ibid_head *head)
{
    const struct router *router = passage->router;
    const struct address address = address_of(head, passage->from);
    const char *node = passage->config->node;
    struct ibid_port *near = &passage->relay.near;

    if (ibid_span_is_nocase(address.host, DESK_HOST))
        desk_answer(&router->desks, near, head, passage->peer);
    else if (router->draining)
        ibid_port_abort(near, 503, "%s: this node is stopping", node);
    else if (router->active >= passage->config->max_active && !was_admitted(passage))
        ibid_port_abort(near, 503, "%s: %zu requests are already under way, which is max_active", node,
                        router->active);
    else if (is_past_its_share(passage))
        ibid_port_abort(near, 503, "%s: %s has %zu requests under way, which is its share of max_active",
                        node, passage->from, passage->peer->active);
    else if (passage->from && !note_hops(passage))
        ibid_port_abort(near, 508, "%s: the request is going round in a loop, by way of %.*s and %s", node,
                        IBID_SPAN_ARGS(passage->given_hop->hops), passage->from);
    else if ((!ibid_span_starts_with(head->target, "/") && !ibid_span_is(head->target, "*")) ||
             path_has_dot_segment(address.path))
        ibid_port_abort(near, 400, "%s: a path must begin with / and have no . or .. segment", node);
    else if (!(passage->route = find_route(passage->routing, &address)))
        ibid_port_abort(near, 404, "%s: no pipeline matches host \"%.*s\" and path \"%.*s\" from %s", node,
                        IBID_SPAN_ARGS(address.host), IBID_SPAN_ARGS(bare_path(address.path)),
                        passage->from ? passage->from : "local");
    return passage->route != NULL;
}

/* Refuses a peer's request if the budget of the link that it came by does. */
static bool is_affordable(struct passage *passage)
{
    const struct peer *peer = passage->peer;
    struct ibid_error why;

    if (!peer || !peer->session ||
        ration_allows(peer->session, passage->hop.priority, passage->hop.essential, &why))
        return true;
    ibid_port_abort(&passage->relay.near, 503, "%s", why.text);
    return false;
}

static void on_request_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct passage *passage = of_near(port);
    struct hop_options *given = passage->given_hop;

    if (passage->config->access_log && !was_admitted(passage))
        passage->access = access_begin(passage->router->loop, head, passage->from);
    if (!admit(passage, head))
        return;
    const struct pipeline_config *pipeline = passage->route->pipeline;
    passage->counted = true;
    passage->router->active++;
    if (passage->peer)
        passage->peer->active++;
    passage->hop.exact = pipeline->compare == COMPARE_EXACT || (given && given->exact);
    passage->hop.essential = pipeline->essential || (given && given->essential);
    passage->hop.probe = pipeline->probe || (given && given->probe);
    passage->hop.no_collapse = !pipeline->collapse || (given && given->no_collapse);
    passage->hop.names_user = pipeline->users == USERS_ONE;
    passage->hop.priority =
        given && given->priority != PRIORITY_NORMAL ? given->priority : pipeline->priority;
    if (given) {
        passage->hop.mark = given->mark;
        given->exact = passage->hop.exact;
        given->essential = passage->hop.essential;
        given->priority = passage->hop.priority;
    }
    passage->given_hop = NULL;
    if (given && !is_affordable(passage))
        return;

    if (pipeline->via.count && pipeline->users == USERS_MANY)
        cookie_sessions_note_request(&passage->router->cookie_sessions, head, &passage->cookies,
                                     &passage->hop);
    passage->is_write = !ibid_span_is(head->method, "GET") && !ibid_span_is(head->method, "HEAD");
    if (!passage->is_write && head->length == 0)
        gate_enter(&passage->router->gate, passage, head);
    else
        passage_go(passage, head);
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct passage *passage = of_near(port);

    passage->request_ended = true;
    ibid_port_send_end(&passage->relay.far, trailers);
}

static void on_near_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct passage *passage = of_near(port);

    passage->relay.near_joined = false;
    access_end(passage->access, fault);
    passage->access = NULL;
    gate_leave(passage);
    if (fault && !gate_is_awaited(passage))
        ibid_port_abort(&passage->relay.far, IBID_CANCELLED, "%s", fault->why);
    free_if_unused(passage);
}

void router_ask(void *context, struct ibid_port *asker, const char *from, struct hop_options *hop)
{
    static const struct ibid_port_events events = {.head = on_request_head,
                                                   .data = relay_request_data,
                                                   .end = on_request_end,
                                                   .resumed = relay_near_resumed,
                                                   .closed = on_near_closed};
    struct router *router = context;
    struct passage *passage = ibid_alloc(sizeof *passage);

    passage->router = router;
    passage->routing = routing_hold(router->routing);
    passage->config = router->routing->config;
    passage->relay.near.events = &events;
    passage->relay.near_joined = true;
    passage->from = from;
    passage->peer = from ? peer_find(router->errands.network, ibid_span_of(from)) : NULL;
    passage->given_hop = hop;
    ibid_list_append(&router->passages, &passage->in_router);
    ibid_port_join(router->loop, asker, &passage->relay.near);
}

bool router_open(struct router *router, struct config *config, struct ibid_node *node,
                 struct network *network, struct ibid_error *error)
{
    *router = (struct router){.loop = network->loop};
    ibid_random_fill(&router->gate.seed, sizeof router->gate.seed);
    cookie_sessions_init(&router->cookie_sessions);
    ibid_list_init(&router->desks);
    ibid_list_init(&router->passages);
    errands_init(&router->errands, network);
    router->routing = routing_open(config, node, network, error);
    return router->routing != NULL;
}

void router_reroute(struct router *router, struct routing *routing)
{
    routing_release(router->routing);
    router->routing = routing;
}

void router_drain(struct router *router)
{
    router->draining = true;
    errands_hurry(&router->errands);
}

void router_abort_all(struct router *router)
{
    router->draining = true;
    IBID_LIST_EACH (passage, &router->passages, struct passage, in_router) {
        gate_leave(passage);
        ibid_port_abort(&passage->relay.near, passage->relay.far_joined ? 502 : 503,
                        "%s: this node stopped before the reply came", passage->config->node);
        ibid_port_abort(&passage->relay.far, IBID_CANCELLED, "this node is stopping");
    }
}

void router_close(struct router *router)
{
    router_reroute(router, NULL);
    ibid_table_free(&router->gate.groups);
    cookie_sessions_free(&router->cookie_sessions);
}
