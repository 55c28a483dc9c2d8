/* Takes a client's write, and stores it before anything else is done with it. The client then gets 202, or,
 * if nothing is held up, waits for the origin's reply. */
#ifndef QUEUE_INTAKE_H
#define QUEUE_INTAKE_H

#include "queue.h"

/* Joins `asker` to a new client. The rest is borrowed until the request's head has been sent. */
void intake_ask(struct queues *queues, struct ibid_port *asker, const struct queue_config *config,
                struct ibid_span hops);

/* Answers 202 to the write's client if it has one, as soon as that is true. */
void intake_release(struct write *write);
void intake_release_all(struct queue *queue);

/* Hands the write's client over to `heir`, which must answer it. False if there is none. */
bool intake_hand_over(struct write *write, struct ibid_port *heir);

#endif
