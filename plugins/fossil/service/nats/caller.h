/* Carries one run's requests to one hub. */
#ifndef FOSSIL_SERVICE_NATS_CALLER_H
#define FOSSIL_SERVICE_NATS_CALLER_H

#include "service/nats/channel.h"
#include "service/run.h"

/* Keep it inside its owner. It holds nothing between a run's requests, and so needs no freeing. */
struct caller {
    struct carrier carrier;
    bool hub_is_ibid;
    bool has_been_answered;
    struct peer_id hub; /* stays empty if one that is not ibid answers */

    /* The rest is private. */
    struct endpoint *endpoint;
    struct channel channel;
    struct ibid_task task;
    enum send_result result;
    struct ibid_error failure;
    struct ibid_error refusal; /* once stopped */
};

/* With an empty id, any hub may answer first, and that one gets the rest: a clone's place means nothing to
 * another. `endpoint` must outlast the run, unless caller_stop is called; it may then be NULL. */
void caller_init(struct caller *caller, struct ibid_loop *loop, struct endpoint *endpoint,
                 const struct peer_id *hub);

/* Lets go of the endpoint. What is under way, and every later request, is refused. */
void caller_stop(struct caller *caller, const char *why);

#endif
