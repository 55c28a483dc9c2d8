/* What a hub publishes when it has something new: one JSON object. */
#ifndef FOSSIL_SERVICE_NATS_NOTICE_H
#define FOSSIL_SERVICE_NATS_NOTICE_H

#include "service/nats/endpoint.h"
#include "service/nats/repo_summary.h"

struct notice {
    struct peer_id hub; /* these two are empty if it did not say */
    struct hash state;
    bool is_hello; /* it has just connected, and asks for everyone's notice */
};

void notice_publish(struct endpoint *endpoint, const struct repo_summary *summary, bool is_hello);

bool notice_read(struct notice *notice, struct ibid_span body, struct ibid_error *error);

#endif
