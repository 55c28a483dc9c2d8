/* Every request, from a local client or from a peer, comes here to find its pipeline. */
#ifndef ROUTER_ROUTER_H
#define ROUTER_ROUTER_H

#include "router/cookie_sessions.h"
#include "link/control_endpoint.h"
#include "../../plugins/collapse/collapse.h"
#include "router/route.h"

/* The most links that one request crosses. */
enum { MAX_HOPS = 16 };

struct passage;

/* What stands between some writes and their routes. */
struct depot {
    /* Joins the passage's far port and returns true, or leaves the write to its route. */
    bool (*take)(struct depot *depot, struct passage *passage, const struct ibid_head *request);
};

struct router {
    struct ibid_loop *loop;
    struct routing *routing; /* held; what new requests go by */
    struct gate gate;
    struct cookie_sessions cookie_sessions;
    struct errands errands;
    struct depot *depot; /* may be NULL */
    struct ibid_list desks;
    struct ibid_list passages;
    size_t active;
    bool draining; /* new requests get 503 */
};

/* Opens the origins. The router must be closed even after a failure. */
bool router_open(struct router *router, struct config *config, struct ibid_node *node,
                 struct network *network, struct ibid_error *error);

/* The latest generation. It can be asked for even after the router is closed. */
static inline const struct config *router_config(const struct router *router)
{
    return router->errands.network->config;
}

/* Takes over `routing` for new requests. Those under way finish as they began. */
void router_reroute(struct router *router, struct routing *routing);

/* Refuses new requests, and those that wait for a link. */
void router_drain(struct router *router);

/* Aborts every exchange. Let the loop deliver that before closing the router. */
void router_abort_all(struct router *router);

void router_close(struct router *router);

/* A network_answerer, whose context is the router. For a local client `from` and `hop` are NULL. */
void router_ask(void *router, struct ibid_port *asker, const char *from, struct hop_options *hop);

#endif
