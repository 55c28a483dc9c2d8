/* A request of a `via` pipeline. It waits for a peer, and goes to the next or goes again when that is safe.
 */
#ifndef ROUTER_UPSTREAM_REQUEST_H
#define ROUTER_UPSTREAM_REQUEST_H

#include "config/config.h"
#include "router/cookie_sessions.h"
#include "router/pending_quota.h"

/* What all such requests of a node share. */
struct upstream {
    struct network *network;
    /* Asks the service called `name`, as its own `next_hop` is asked. */
    const char *(*next_hop)(const struct upstream *upstream, const char *name, struct ibid_span host,
                            bool *is_unknown);
    uint64_t max_active;
    struct ibid_list waiting;
    struct pending_quota quota;
    struct cookie_sessions cookie_sessions;
    bool is_stopping; /* the node is stopping */
};

void upstream_init(struct upstream *upstream, struct network *network);
void upstream_free(struct upstream *upstream);

/* Lets those that wait try again. */
void upstream_wake(struct upstream *upstream);

/* From now on none waits. */
void upstream_stop_waiting(struct upstream *upstream);

/* The peer that one entry of the pipeline's `via` stands for, or NULL. */
struct peer *upstream_peer(const struct upstream *upstream, const struct pipeline_config *pipeline,
                           size_t choice, struct ibid_span host);

/* Joins `asker` to a new request. `pipeline` and the texts of `hop` are borrowed while `asker` is open. */
void upstream_ask(struct upstream *upstream, struct ibid_port *asker, const struct pipeline_config *pipeline,
                  const struct ibid_hop *hop);

#endif
