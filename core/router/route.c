#include "router/route.h"

#include "router/match.h"

#include <stdlib.h>

static bool route_open(struct route *route, const struct pipeline_config *pipeline, struct ibid_node *node,
                       struct network *network, struct ibid_error *error)
{
    *route = (struct route){.pipeline = pipeline, .network = network};
    if (!pipeline->origin)
        return true;
    route->origin_type = pipeline->origin_service.plugin->service.origin;
    route->place = (struct ibid_origin_place){
        .url = pipeline->origin, .path = pipeline->match.path, .matches_host = pipeline->match.host != NULL};
    route->origin = route->origin_type->open(node, &route->place, pipeline->origin_service.settings, error);
    return route->origin != NULL;
}

static void route_close(struct route *route)
{
    if (route->origin)
        route->origin_type->close(route->origin);
}

struct routing *routing_open(struct config *config, struct ibid_node *node, struct network *network,
                             struct ibid_error *error)
{
    struct routing *routing =
        routing_hold(ibid_alloc(sizeof *routing + config->pipeline_count * sizeof *routing->routes));

    routing->config = config_hold(config);
    for (size_t i = 0; i < config->pipeline_count; i++) {
        if (!route_open(&routing->routes[i], &config->pipelines[i], node, network, error)) {
            ibid_fail(error, "%s:%u: %s", config->file, config->pipelines[i].origin_service.line,
                      error->text);
            routing_release(routing);
            return NULL;
        }
    }
    return routing;
}

struct routing *routing_hold(struct routing *routing)
{
    routing->holders++;
    return routing;
}

bool routing_is_drained(const struct routing *routing)
{
    for (size_t i = 0; i < routing->config->pipeline_count; i++) {
        const struct route *route = &routing->routes[i];
        if (route->origin && route->origin_type->is_drained && !route->origin_type->is_drained(route->origin))
            return false;
    }
    return routing->holders == 1;
}

void routing_release(struct routing *routing)
{
    if (!routing || --routing->holders)
        return;
    for (size_t i = 0; i < routing->config->pipeline_count; i++)
        route_close(&routing->routes[i]);
    config_release(routing->config);
    free(routing);
}

uint64_t route_round_trip(const struct route *route, const struct ibid_head *request)
{
    const struct pipeline_config *pipeline = route->pipeline;

    for (size_t i = 0; i < pipeline->via.count; i++) {
        struct ibid_span name = ibid_span_of(pipeline->via.items[i]);
        if (ibid_span_is(name, VIA_PEER))
            host_matches(pipeline->match.host, address_of(request, NULL).host, &name);
        const struct peer *peer = peer_find_nocase(route->network, name);
        if (peer && peer->session)
            return peer->engagement.rtt;
    }
    return 0;
}

void route_ask(const struct route *route, struct errands *errands, struct ibid_port *asker,
               const struct hop_options *hop)
{
    if (route->origin)
        route->origin_type->ask(route->origin, asker);
    else
        errand_begin(errands, asker, route->pipeline, hop);
}
