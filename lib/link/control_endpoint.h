/* Requests that a node puts to a neighbour itself. They cross like any other, but their host is reserved: no
 * pipeline sees it, so no client can send one and no node relays one. */
#ifndef LINK_CONTROL_ENDPOINT_H
#define LINK_CONTROL_ENDPOINT_H

#include "link/peer.h"

#include <ibid/filter.h>

#define DESK_HOST "link.invalid"

enum { MAX_DESK_BODY = 1 << 20 };

/* What answers for one path. Put it in the router's `desks`. */
struct desk {
    struct ibid_list in_router;
    const char *path;
    /* Returns the reply's status. `peer` has a session. */
    unsigned (*answer)(struct desk *desk, struct peer *peer, struct ibid_span query,
                       struct ibid_buffer *body);
};

/* Answers a request for DESK_HOST that came to `port`. `peer` is NULL for a local client. */
void desk_answer(const struct ibid_list *desks, struct ibid_exchange *exchange,
                 const struct ibid_head *request, struct peer *peer);

/* Called once, from the loop. `status` is 0 if no whole reply came. `body` is borrowed. */
typedef void desk_reply(void *context, struct peer *peer, unsigned status, struct ibid_span body);

/* Asks a desk of `peer`, which must have a session. `context` must last until the links are closed. */
void desk_ask(struct peer *peer, const char *method, const char *target, desk_reply *done, void *context);

#endif
