/* Joins a node's config, router and services to the link library. */
#ifndef NODE_LINKS_H
#define NODE_LINKS_H

#include "node/node.h"

/* The node must have its loop, config and archive. */
void node_init_network(struct ibid_node *node);

/* As link_open, with "FILE:LINE: ..." in `error`. */
struct ibid_link *node_open_link(struct ibid_node *node, const struct link_config *entry,
                                 struct ibid_error *error);

/* Gives the links of the node's config their meters and ranks, once the key services are committed to it. */
void node_start_links(struct ibid_node *node);

#endif
