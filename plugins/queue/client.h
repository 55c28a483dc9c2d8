/* Takes a client's write, and stores it before anything else is done with it. The client then gets 202, or,
 * if nothing is held up, waits for the origin's reply. */
#ifndef QUEUE_CLIENT_H
#define QUEUE_CLIENT_H

#include "queue.h"

#include <ibid/filter.h>

/* The steps of an exchange whose pipeline has a queue. The client frees itself at the last, or once its write
 * is stored. */
struct client *client_new(struct queue *queue, struct ibid_exchange *exchange,
                          const struct ibid_head *request);
void client_data(struct client *client, struct ibid_span data);
void client_end(struct client *client, struct ibid_span trailers);
void client_finished(struct client *client);

/* Answers 202 to the write's client if it has one, as soon as that is true. */
void client_release(struct write *write);
void clients_release(struct queue *queue);

/* Parts the write from its client, whose exchange the caller must then answer. NULL if none waits. */
struct ibid_exchange *client_detach(struct write *write);

#endif
