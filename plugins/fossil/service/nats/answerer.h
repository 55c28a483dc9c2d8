/* Takes the requests that come over NATS to the desk, and their replies back. */
#ifndef FOSSIL_SERVICE_NATS_ANSWERER_H
#define FOSSIL_SERVICE_NATS_ANSWERER_H

#include "service/desk.h"
#include "service/nats/post.h"

/* Keep it inside its owner. Members are private. */
struct answerer {
    struct post *post;
    struct desk *desk;
    struct ibid_list errands;
};

void answerer_init(struct answerer *answerer, struct post *post, struct desk *desk);
void answerer_take(struct answerer *answerer, const struct ibid_nats_message *request);

/* Drops what is under way, and uses neither the post nor the desk again. */
void answerer_close(struct answerer *answerer);

#endif
