/* Every request, from a local client or from a peer, comes here to find its pipeline. */
#ifndef ROUTER_ROUTER_H
#define ROUTER_ROUTER_H

#include "router/filter_chain.h"

struct router {
    struct ibid_node *node;
    struct ibid_loop *loop;
    struct routing *routing; /* held; what new requests go by */
    struct upstream upstream;
    struct ibid_list stages; /* of every filter chain */
    size_t active;
    bool draining; /* new requests get 503 */
};

/* It needs router_reroute before its first request. */
void router_init(struct router *router, struct ibid_node *node, struct network *network);

/* As routing_open. */
struct routing *router_prepare(struct router *router, struct config *config, void *const *key_owners,
                               struct ibid_error *error);

/* Takes over `routing` for new requests. Those under way finish as they began. */
void router_reroute(struct router *router, struct routing *routing);

/* Refuses new requests, and those that wait for a link. */
void router_drain(struct router *router);

/* Aborts every exchange, which runs the loop's tasks. */
void router_abort_all(struct router *router);

void router_close(struct router *router);

/* As a network's `answer`. For a local client `from` and `hop` are NULL. */
void router_ask(struct router *router, struct ibid_port *asker, const char *from, struct hop_options *hop);

/* As ibid_pipeline_ask. */
void router_ask_after(struct router *router, const struct ibid_pipeline *pipeline, const char *filter,
                      struct ibid_port *asker, const struct ibid_hop *hop);

#endif
