#include "router/router.h"

#include "router/match.h"

/* One request that has been admitted to a pipeline. */
struct transaction {
    bool is_counted;   /* among the active */
    struct peer *peer; /* that sent it, or NULL */
    struct ibid_buffer nodes;
};

static const struct route *find_route(const struct routing *routing, const struct address *address)
{
    for (size_t i = 0; i < routing->config->pipeline_count; i++)
        if (pipeline_matches(routing->routes[i].pipeline, address))
            return &routing->routes[i];
    return NULL;
}

/* Adds the sender to the nodes that the request has passed. False if it is going round in a loop. */
static bool note_nodes(struct ibid_exchange *exchange, const char *node)
{
    struct transaction *transaction = exchange->state;
    struct ibid_span rest = exchange->hop.nodes;
    size_t count = 0;

    for (struct ibid_span name; ibid_span_cut(&rest, ',', &name);) {
        if (++count >= IBID_MAX_HOPS || !ibid_name_is_valid(name) || ibid_span_is(name, node))
            return false;
        ibid_words_add(&transaction->nodes, name);
    }
    ibid_words_add(&transaction->nodes, ibid_span_of(exchange->from));
    exchange->hop.nodes = ibid_buffer_span(&transaction->nodes);
    return true;
}

/* Finds the request's route, or else refuses it. */
static const struct route *admit(struct ibid_exchange *exchange, const struct ibid_head *head,
                                 const struct address *address)
{
    const struct position *position = exchange_position(exchange);
    const struct router *router = position->router;
    const struct config *config = position->routing->config;
    const struct peer *peer = ((const struct transaction *)exchange->state)->peer;
    const char *node = config->node, *from = exchange->from;
    const struct route *route = NULL;

    if (ibid_span_is_nocase(address->host, CONTROL_HOST))
        ibid_refuse(exchange, 404,
                    "the host " CONTROL_HOST " is reserved for what nodes ask their neighbours");
    else if (router->draining)
        ibid_refuse(exchange, 503, "%s: this node is stopping", node);
    else if (router->active >= config->max_active)
        ibid_refuse(exchange, 503, "%s: %zu requests are already under way, which is max_active", node,
                    router->active);
    else if (peer && !share_has_room(peer->active, router->active, config->max_active))
        ibid_refuse(exchange, 503, "%s: %s has %zu requests under way, which is its share of max_active",
                    node, from, peer->active);
    else if (from && !note_nodes(exchange, node))
        ibid_refuse(exchange, 508, "%s: the request is going round in a loop, by way of %.*s and %s", node,
                    IBID_SPAN_ARGS(exchange->hop.nodes), from);
    else if ((!ibid_span_starts_with(head->target, "/") && !ibid_span_is(head->target, "*")) ||
             path_has_dot_segment(address->path) || memchr(address->path.data, '#', address->path.size))
        ibid_refuse(exchange, 400, "%s: a path must begin with / and have no . or .. segment, and no #",
                    node);
    else if (!(route = find_route(position->routing, address)))
        ibid_refuse(exchange, 404, "%s: no pipeline matches host \"%.*s\" and path \"%.*s\" from %s", node,
                    IBID_SPAN_ARGS(address->host), IBID_SPAN_ARGS(ibid_bare_path(address->path)),
                    from ? from : "local");
    return route;
}

/* What an earlier hop has asked for stands. */
static void add_pipeline_options(struct ibid_hop *hop, const struct pipeline_config *pipeline)
{
    hop->exact |= pipeline->compare == COMPARE_EXACT;
    hop->essential |= pipeline->essential;
    if (hop->priority == IBID_PRIORITY_NORMAL)
        hop->priority = pipeline->priority;
}

static void choose_route(struct ibid_exchange *exchange, const struct ibid_head *head)
{
    struct position *position = exchange_position(exchange);
    struct transaction *transaction = exchange->state;
    struct router *router = position->router;
    const struct address address = address_of(head, exchange->from);

    transaction->peer =
        exchange->from ? peer_find(router->upstream.network, ibid_span_of(exchange->from)) : NULL;

    const struct route *route = admit(exchange, head, &address);
    if (!route)
        return;
    transaction->is_counted = true;
    router->active++;
    if (transaction->peer)
        transaction->peer->active++;
    add_pipeline_options(&exchange->hop, route->pipeline);
    if (position->arrival) {
        position->arrival->exact = exchange->hop.exact;
        position->arrival->essential = exchange->hop.essential;
        position->arrival->priority = exchange->hop.priority;
    }
    position->route = route;
    position->next = 0;
    ibid_pass_request(exchange, head);
}

static void end_transaction(struct ibid_exchange *exchange)
{
    struct transaction *transaction = exchange->state;

    exchange_position(exchange)->router->active -= transaction->is_counted;
    if (transaction->peer)
        transaction->peer->active -= transaction->is_counted;
    ibid_buffer_free(&transaction->nodes);
}

void router_ask(struct router *router, struct ibid_port *asker, const char *from, struct hop_options *arrival)
{
    const struct position position = {router, router->routing, &router->routing->before_routing, 0,
                                      from,   arrival};
    struct ibid_buffer words = {0};
    struct ibid_hop hop = {0};

    if (arrival) {
        hop_words_copy(arrival->words, NULL, &words);
        hop = (struct ibid_hop){.priority = arrival->priority,
                                .essential = arrival->essential,
                                .exact = arrival->exact,
                                .nodes = arrival->hops,
                                .words = ibid_buffer_span(&words),
                                .counter = arrival->counter};
    }
    filter_chain_join(position, asker, &hop, NULL);
    ibid_buffer_free(&words);
}

void router_ask_after(struct router *router, const struct ibid_pipeline *pipeline, const char *filter,
                      struct ibid_port *asker, const struct ibid_hop *hop)
{
    /* A stage that passes everything, to hold the routing and to have the next filters asked once there is a
     * head. */
    static const struct ibid_filter transparent;
    const struct config *config = pipeline_config_of(pipeline)->generation;
    struct routing *routing =
        config == router->routing->config ? router->routing : filter_chains_find_routing(router, config);
    const struct route *route = &routing->routes[pipeline_config_of(pipeline) - config->pipelines];
    struct position position = {.router = router, .routing = routing, .route = route};
    struct ibid_hop whole = *hop;

    for (size_t i = 0; i < route->filter_count; i++)
        if (strcmp(route->filters[i].plugin->name, filter) == 0)
            position.next = i + 1;
    add_pipeline_options(&whole, route->pipeline);
    filter_chain_insert(position, &transparent, asker, &whole);
}

void router_init(struct router *router, struct ibid_node *node, struct network *network)
{
    *router = (struct router){.node = node, .loop = network->loop};
    ibid_list_init(&router->stages);
    upstream_init(&router->upstream, network);
}

struct routing *router_prepare(struct router *router, struct config *config, void *const *key_owners,
                               struct ibid_error *error)
{
    static const struct ibid_filter chooser = {
        .state_size = sizeof(struct transaction), .request = choose_route, .finished = end_transaction};

    return routing_open(config, router->node, key_owners, &chooser, error);
}

void router_reroute(struct router *router, struct routing *routing)
{
    routing_release(router->routing);
    router->routing = routing;
    router->upstream.max_active = routing ? routing->config->max_active : 0;
}

void router_drain(struct router *router)
{
    router->draining = true;
    upstream_stop_waiting(&router->upstream);
}

void router_abort_all(struct router *router)
{
    router->draining = true;
    filter_chains_abort(router);
}

void router_close(struct router *router)
{
    router_reroute(router, NULL);
    upstream_free(&router->upstream);
}
