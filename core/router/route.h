/* Pipelines at work: the filters that their requests pass, and where they then go. */
#ifndef ROUTER_ROUTE_H
#define ROUTER_ROUTE_H

#include "router/upstream_request.h"

struct filter_use {
    const struct ibid_filter *plugin;
    const void *settings;
    void *state;
};

struct route {
    const struct pipeline_config *pipeline; /* NULL for what comes before routing */
    struct filter_use *filters;             /* from the client's side */
    size_t filter_count;
    const struct ibid_origin_type *origin_type;
    struct ibid_origin_place place;
    void *origin;
};

/* The routes of one generation of the config. Each exchange holds them. */
struct routing {
    unsigned holders;
    struct config *config;       /* held */
    struct route before_routing; /* its last filter chooses among the others */
    struct route routes[];       /* one for each pipeline */
};

/* Opens the filters and origins. `key_owners` has the state of each of the config's, and `chooser` is the
 * filter that picks a route. Returns it held once, or NULL with "FILE:LINE: ..." in `error`. */
struct routing *routing_open(struct config *config, struct ibid_node *node, void *const *key_owners,
                             const struct ibid_filter *chooser, struct ibid_error *error);
struct routing *routing_hold(struct routing *routing);
/* Whether it has one holder left, and its origins have nothing more to do. */
bool routing_is_drained(const struct routing *routing);
/* Accepts NULL. */
void routing_release(struct routing *routing);

/* Joins `asker` to the origin or to a peer. `hop` is copied. */
void route_ask(const struct route *route, struct upstream *upstream, struct ibid_port *asker,
               const struct ibid_hop *hop);

#endif
