/* Takes a request through a route's filters. At each one the request has a stage: two ports back to back,
 * with the filter's callbacks between them. */
#ifndef ROUTER_FILTER_CHAIN_H
#define ROUTER_FILTER_CHAIN_H

#include "router/route.h"

struct router;

/* Where a request is, and what goes with it. */
struct position {
    struct router *router;
    struct routing *routing;
    const struct route *route;
    size_t next; /* of the route's filters */
    const char *from;
    /* What the link was given with the request. It is told of the pipeline's priority if that is known by the
     * time that the head has been sent, and after that this is NULL. */
    struct hop_options *arrival;
};

/* Joins `asker` to the next filter that wants `request`, or to the route's end. With no `request`, the next
 * filter is not asked. `hop` is copied. */
void filter_chain_join(struct position position, struct ibid_port *asker, const struct ibid_hop *hop,
                       const struct ibid_head *request);

/* Joins `asker` to a filter that is not among the route's, and that comes before `position`. */
void filter_chain_insert(struct position position, const struct ibid_filter *plugin, struct ibid_port *asker,
                         const struct ibid_hop *hop);

/* A filter may set `route` and `next` in it, before it passes the request on. */
struct position *exchange_position(struct ibid_exchange *exchange);

/* That of this config, if some exchange still goes by it; or NULL. */
struct routing *filter_chains_find_routing(const struct router *router, const struct config *config);

/* Aborts every exchange, and lets the loop deliver that. */
void filter_chains_abort(struct router *router);

#endif
