/* What a node does between its services and its peers: calls each way, and news of peers. */
#ifndef NODE_PEERS_H
#define NODE_PEERS_H

#include "node/services.h"

/* A network_answerer, whose context is the node: a call goes to its service, and all else to the router. */
void peers_answer(void *node, struct ibid_port *asker, const char *peer, struct hop_options *hop);

/* Tells the services of each change of a peer, until the node's watcher is removed. */
void peers_watch(struct ibid_node *node);

/* Tells a service that has just started of the peers that are up already. */
void peers_introduce(const struct ibid_node *node, const struct ibid_service *service, void *state);

#endif
