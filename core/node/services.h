/* What a node does for its services beyond routing: calls between peers' services, and news of peers. */
#ifndef NODE_SERVICES_H
#define NODE_SERVICES_H

#include "node/node.h"

/* The first running service of this name, with its state; NULL if there is none. */
const struct ibid_service *service_named(const struct ibid_node *node, struct ibid_span name, void **state);

/* A network_answerer, whose context is the node: a call goes to its service, and all else to the router. */
void services_answer(void *node, struct ibid_port *asker, const char *peer, struct terms *terms);

/* Tells the services of each new connection, until the node's watcher is removed. */
void services_watch_peers(struct ibid_node *node);

#endif
