/* The services that a node runs: those with an entry in its config, and those that own keys there. */
#ifndef NODE_SERVICES_H
#define NODE_SERVICES_H

#include "node/node.h"

struct running_service {
    const struct ibid_service *plugin;
    void *state; /* NULL if it is not running */
};

/* Those with entries come first. The plugin is NULL past the last. */
struct running_service service_at(const struct ibid_node *node, size_t index);

#define EACH_RUNNING_SERVICE(service, node)                                                                  \
    for (size_t index_ = 0, more_ = 1; more_; index_++)                                                      \
        for (struct running_service service = service_at(node, index_);                                      \
             (more_ = service.plugin != NULL) && service.state; service.state = NULL)

/* The first running service of this name; all NULL if there is none. */
struct running_service service_named(const struct ibid_node *node, struct ibid_span name);

void services_init(struct ibid_node *node);

/* Starts the service at that place in the config. If it fails while the disk is in trouble, it is tried again
 * now and then, and that counts as success. */
bool service_start_or_postpone(struct ibid_node *node, size_t index, struct ibid_error *error);

/* Sets the node's `service_retry` if some service is not running. */
void services_retry_later(struct ibid_node *node);

#endif
