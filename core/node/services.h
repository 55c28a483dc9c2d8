/* What a node does for its services beyond routing: calls between peers' services, and news of peers. */
#ifndef NODE_SERVICES_H
#define NODE_SERVICES_H

#include "node/node.h"

/* The first running service of this name, with its state; NULL if there is none. */
const struct ibid_service *service_named(const struct ibid_node *node, struct ibid_span name, void **state);

/* A network_answerer, whose context is the node: a call goes to its service, and all else to the router. */
void services_answer(void *node, struct ibid_port *asker, const char *peer, struct hop_options *hop);

/* Tells the services of each new connection, until the node's watcher is removed. */
void services_init(struct ibid_node *node);

/* Starts the service at that place in the config. If it fails while the disk is in trouble, it is tried again
 * now and then, and that counts as success. */
bool service_start_or_postpone(struct ibid_node *node, size_t index, struct ibid_error *error);

/* Sets the node's `service_retry` if some service is not running. */
void services_retry_later(struct ibid_node *node);

/* Tells a service that has just started of the peers that are up already. */
void service_tell_of_peers(const struct ibid_node *node, size_t index);

#endif
