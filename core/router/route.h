/* A pipeline at work: where its requests go. */
#ifndef ROUTER_ROUTE_H
#define ROUTER_ROUTE_H

#include "router/errand.h"

struct route {
    const struct pipeline_config *pipeline;
    struct network *network;
    const struct ibid_origin_type *origin_type;
    struct ibid_origin_place place;
    void *origin;
};

bool route_open(struct route *route, const struct pipeline_config *pipeline, struct ibid_node *node,
                struct network *network, struct ibid_error *error);

/* Harmless on a route that is only zeroed. */
void route_close(struct route *route);

/* Joins `asker` to the origin or to a peer. `terms` is borrowed while `asker` is open. */
void route_ask(const struct route *route, struct errands *errands, struct ibid_port *asker,
               const struct terms *terms);

#endif
