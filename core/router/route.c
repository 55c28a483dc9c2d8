#include "router/route.h"

#include <stdlib.h>

static int rank_of(const struct route *route, const struct ibid_filter *filter)
{
    if (!filter->service)
        return 0;
    return filter->origin_rank && route->pipeline && route->pipeline->origin ? filter->origin_rank
                                                                             : filter->rank;
}

/* Keeps them in order of rank, and those of one rank in the order in which they are added. */
static void add_filter(struct route *route, struct filter_use use)
{
    size_t at = route->filter_count++;

    route->filters = ibid_resize(route->filters, route->filter_count, sizeof use);
    for (; at && rank_of(route, route->filters[at - 1].plugin) > rank_of(route, use.plugin); at--)
        route->filters[at] = route->filters[at - 1];
    route->filters[at] = use;
}

static void add_filters_of_keys(struct routing *routing, void *const *states)
{
    const struct config *config = routing->config;

    for (size_t i = 0; i < config->key_owner_count; i++) {
        const struct key_owner *owner = &config->key_owners[i];
        const struct ibid_filter *filter = &owner->plugin->filter;
        if (owner->plugin->stamp.kind != IBID_KIND_FILTER)
            continue;
        if (filter->rank == IBID_BEFORE_ROUTING)
            add_filter(&routing->before_routing,
                       (struct filter_use){filter, owner->view.settings, states[i]});
        else
            for (size_t p = 0; p < config->pipeline_count; p++)
                add_filter(&routing->routes[p],
                           (struct filter_use){filter, owner->view.pipelines[p].settings, states[i]});
    }
}

static bool route_open(struct route *route, const struct config *config, struct ibid_node *node,
                       struct ibid_error *error)
{
    const struct pipeline_config *pipeline = route->pipeline;

    for (const struct plugin_use *use = pipeline->filters; use < pipeline->filters + pipeline->filter_count;
         use++) {
        const struct ibid_filter *filter = &use->plugin->filter;
        void *state = filter->open ? filter->open(node, use->settings, error) : NULL;
        if (filter->open && !state)
            return config_blame(config, use, error);
        add_filter(route, (struct filter_use){filter, use->settings, state});
    }
    if (!pipeline->origin)
        return true;
    route->origin_type = pipeline->origin_service.plugin->service.origin;
    route->place = (struct ibid_origin_place){
        .url = pipeline->origin, .path = pipeline->match.path, .matches_host = pipeline->match.host != NULL};
    route->origin = route->origin_type->open(node, &route->place, pipeline->origin_service.settings, error);
    return route->origin ||
           ibid_fail(error, "%s:%u: %s", config->file, pipeline->origin_service.line, error->text);
}

static void route_close(struct route *route)
{
    for (const struct filter_use *use = route->filters; use && use < route->filters + route->filter_count;
         use++)
        if (use->plugin->close && !use->plugin->service)
            use->plugin->close(use->state);
    free(route->filters);
    if (route->origin)
        route->origin_type->close(route->origin);
}

struct routing *routing_open(struct config *config, struct ibid_node *node, void *const *key_owners,
                             const struct ibid_filter *chooser, struct ibid_error *error)
{
    struct routing *routing =
        routing_hold(ibid_alloc(sizeof *routing + config->pipeline_count * sizeof *routing->routes));

    routing->config = config_hold(config);
    for (size_t i = 0; i < config->pipeline_count; i++)
        routing->routes[i].pipeline = &config->pipelines[i];
    add_filters_of_keys(routing, key_owners);
    add_filter(&routing->before_routing, (struct filter_use){.plugin = chooser});
    for (size_t i = 0; i < config->pipeline_count; i++) {
        if (!route_open(&routing->routes[i], config, node, error)) {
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
    route_close(&routing->before_routing);
    config_release(routing->config);
    free(routing);
}

void route_ask(const struct route *route, struct upstream *upstream, struct ibid_port *asker,
               const struct ibid_hop *hop)
{
    if (route->origin)
        route->origin_type->ask(route->origin, asker);
    else
        upstream_ask(upstream, asker, route->pipeline, hop);
}
