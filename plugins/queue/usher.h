/* Shows other nodes' queued writes to this node's origins: once each, in order, and one at a time. A write
 * that has begun is seen through even if its link is lost, so that its status can be told to a resend. */
#ifndef QUEUE_USHER_H
#define QUEUE_USHER_H

#include "queues.h"

/* Touches no file until a write comes. */
struct usher *usher_new(struct router *router);

/* Joins `asker`, which brings a marked write from the peer `from`. */
void usher_ask(struct usher *usher, struct ibid_port *asker, const char *from, const struct hop_options *hop);

const struct store_trouble *usher_trouble(const struct usher *usher);

/* Every exchange must be over, and the loop have no work left. */
void usher_free(struct usher *usher);

#endif
