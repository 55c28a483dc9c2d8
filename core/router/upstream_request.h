/* A request of a `via` pipeline. It waits for a peer, and goes to the next or goes again when that is safe.
 */
#ifndef ROUTER_UPSTREAM_REQUEST_H
#define ROUTER_UPSTREAM_REQUEST_H

#include "link/peer.h"
#include "router/pending_quota.h"

#include <ibid/port.h>

/* What `via: mesh` asks. */
struct directory {
    /* The neighbour that leads to `host`, or NULL. */
    struct peer *(*next_hop)(struct directory *directory, struct ibid_span host);
    /* Whether a host with no route is, as far as can be told, not in the mesh at all. */
    bool (*is_unheard_of)(struct directory *directory, struct ibid_span host);
};

struct errands {
    struct network *network;
    struct directory *directory; /* set if the config has `mesh` */
    struct peer_watcher watcher;
    struct ibid_list waiting;
    struct lobby lobby;
    bool impatient; /* the node is stopping */
};

void errands_init(struct errands *errands, struct network *network);

/* Lets those that wait try again. */
void errands_wake(struct errands *errands);

/* From now on none waits. */
void errands_hurry(struct errands *errands);

/* Joins `asker` to a new errand. `pipeline` and `hop` are borrowed while `asker` is open. */
void errand_begin(struct errands *errands, struct ibid_port *asker, const struct pipeline_config *pipeline,
                  const struct hop_options *hop);

#endif
