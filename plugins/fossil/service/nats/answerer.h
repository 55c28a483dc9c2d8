/* Takes the requests that come over NATS to the dispatcher, and their replies back. */
#ifndef FOSSIL_SERVICE_NATS_ANSWERER_H
#define FOSSIL_SERVICE_NATS_ANSWERER_H

#include "service/dispatcher.h"
#include "service/nats/endpoint.h"

/* Keep it inside its owner. Members are private. */
struct answerer {
    struct endpoint *endpoint;
    struct dispatcher *dispatcher;
    struct ibid_list exchanges;
};

void answerer_init(struct answerer *answerer, struct endpoint *endpoint, struct dispatcher *dispatcher);
void answerer_take(struct answerer *answerer, const struct ibid_nats_message *request);

/* Drops what is under way, and uses neither the endpoint nor the dispatcher again. */
void answerer_close(struct answerer *answerer);

#endif
