/* What a node does between its services and its peers: calls each way, and news of peers. */
#ifndef NODE_PEERS_H
#define NODE_PEERS_H

#include "node/services.h"

/* The network's `answer` and `peer_changed`. A call goes to its service, and all else to the router. */
void peers_answer(void *node, struct ibid_port *asker, const char *peer, struct hop_options *hop);
void peers_note_change(void *node, struct peer *peer);

/* The upstream's `next_hop`. */
const char *peers_next_hop(const struct upstream *upstream, const char *name, struct ibid_span host,
                           bool *is_unknown);

/* Tells a service that has just started of the peers that are up already. */
void peers_introduce(const struct ibid_node *node, const struct ibid_service *service, void *state);

#endif
