#include "router/route.h"

#include "link/asker.h"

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

static struct session *first_session(const struct route *route)
{
    const struct ibid_texts via = route->pipeline->via;

    for (size_t i = 0; i < via.count; i++) {
        const struct peer *peer = peer_find(route->network, ibid_span_of(via.items[i]));
        if (peer && peer->session)
            return peer->session;
    }
    return NULL;
}

bool route_ask(const struct route *route, struct ibid_port *asker, const struct ibid_head *request,
               const struct terms *terms, struct ibid_error *error)
{
    const struct pipeline_config *pipeline = route->pipeline;
    struct session *session = first_session(route);

    if (route->origin)
        route->origin_type->ask(route->origin, asker);
    else if (session)
        asker_ask(session, asker, pipeline, terms);
    else
        return ibid_fail(error, "%s: the link to %s is down%s", route->network->config->node,
                         pipeline->via.items[0], pipeline->via.count > 1 ? ", and so are the others" : "");
    ibid_port_send_head(asker, request);
    return true;
}
