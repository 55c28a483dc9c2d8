/* A pipeline at work: where its requests go. */
#ifndef ROUTER_ROUTE_H
#define ROUTER_ROUTE_H

#include "router/upstream_request.h"

struct route {
    const struct pipeline_config *pipeline;
    struct network *network;
    const struct ibid_origin_type *origin_type;
    struct ibid_origin_place place;
    void *origin;
};

/* The routes of one generation of the config. Each exchange holds them. */
struct routing {
    unsigned holders;
    struct config *config; /* held */
    struct route routes[]; /* one for each pipeline */
};

/* Opens the origins. Returns it held once, or NULL with "FILE:LINE: ..." in `error`. */
struct routing *routing_open(struct config *config, struct ibid_node *node, struct network *network,
                             struct ibid_error *error);
struct routing *routing_hold(struct routing *routing);
/* Whether it has one holder left, and its origins have nothing more to do. */
bool routing_is_drained(const struct routing *routing);
/* Accepts NULL. */
void routing_release(struct routing *routing);

/* What reaching the peer that the request would go to adds to its time; 0 if that is unknown. */
uint64_t route_round_trip(const struct route *route, const struct ibid_head *request);

/* Joins `asker` to the origin or to a peer. `hop` is borrowed while `asker` is open. */
void route_ask(const struct route *route, struct errands *errands, struct ibid_port *asker,
               const struct hop_options *hop);

#endif
