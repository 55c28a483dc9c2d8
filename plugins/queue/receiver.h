/* Passes other nodes' queued writes to this node's origins: once each, in order, and one at a time. A write
 * that has begun is seen through even if its link is lost, so that its status can be told to a resend. */
#ifndef QUEUE_RECEIVER_H
#define QUEUE_RECEIVER_H

#include "tag.h"

#include <ibid/filter.h>

/* Touches no file until a write comes. */
struct receiver *receiver_new(struct ibid_node *node);

/* No more writes are begun. */
void receiver_drain(struct receiver *receiver);

void receiver_report(const struct receiver *receiver, struct ibid_report *report);

/* Every exchange must be over, and the loop have no work left. */
void receiver_free(struct receiver *receiver);

/* One arrival of one write from a peer. The rest are the filter's callbacks for its exchange, and the last
 * frees it. */
struct arrival *arrival_new(struct receiver *receiver, struct ibid_exchange *exchange, struct tag tag,
                            const struct ibid_head *request);
void arrival_data(struct arrival *arrival, struct ibid_span data);
void arrival_end(struct arrival *arrival);
void arrival_reply(struct arrival *arrival, const struct ibid_head *reply);
void arrival_cancelled(struct arrival *arrival, const struct ibid_fault *fault);
void arrival_failed(struct arrival *arrival, const struct ibid_fault *fault);
void arrival_finished(struct arrival *arrival);

#endif
