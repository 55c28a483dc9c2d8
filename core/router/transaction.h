/* One exchange on its way through the router. Shared by the router, which begins and frees it, and the gate,
 * which may hold it back. */
#ifndef ROUTER_TRANSACTION_H
#define ROUTER_TRANSACTION_H

#include "runtime/runtime.h"
#include "../../plugins/access_log/access_log.h"
#include "router/cookie_sessions.h"
#include "../../plugins/collapse/collapse.h"
#include "router/route.h"

struct passage {
    struct router *router;
    struct ibid_list in_router;
    struct routing *routing;     /* held */
    const struct config *config; /* that of `routing` */
    bool counted;                /* among the active */

    struct relay relay; /* from the asker to the route */
    struct access *access;
    const char *from;
    struct peer *peer;         /* that `from` names, or NULL */
    struct hop_options *given_hop; /* the previous hop's, until the head has come */

    const struct route *route;
    struct hop_options hop;
    struct ibid_buffer hops;
    struct sent_cookies cookies;
    bool is_write;
    bool request_ended;

    struct seat seat;
};

/* Sends the request on to its route, with its end if that has already come. */
void passage_go(struct passage *passage, const struct ibid_head *request);

#endif
