#include "router/route.h"

bool route_open(struct route *route, const struct pipeline_config *pipeline, struct ibid_node *node,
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

void route_close(struct route *route)
{
    if (route->origin)
        route->origin_type->close(route->origin);
    route->origin = NULL;
}

void route_ask(const struct route *route, struct errands *errands, struct ibid_port *asker,
               const struct terms *terms)
{
    if (route->origin)
        route->origin_type->ask(route->origin, asker);
    else
        errand_begin(errands, asker, route->pipeline, terms);
}
