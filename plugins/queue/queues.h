/* Writes that outlast an outage. A node has the queues of its own pipelines, which it keeps by name, and an
 * usher for the writes that other nodes' queues send to its origins. */
#ifndef QUEUE_QUEUES_H
#define QUEUE_QUEUES_H

#include "router/router.h"

#include <ibid/service.h>

enum {
    MAX_QUEUED_BODY = 4 << 20,
    QUEUE_WINDOW = 32, /* how far a queue sends ahead of its oldest unanswered write */
};

/* Why a store of the queues does not work. */
struct store_trouble {
    struct ibid_error error; /* empty while it does */
    bool has_refused;        /* a write has been turned away for it */
};

/* Becomes the router's depot. */
struct queues *queues_new(struct router *router);

/* Opens the store if `config` has a queue, or an earlier one had. Blocks the first time. A disk that fails is
 * no failure here: the store is then opened as soon as it can be. Call it before `config` becomes the
 * router's... */
bool queues_prepare(struct queues *queues, struct config *config, struct ibid_error *error);
/* ...and this after. */
void queues_review(struct queues *queues);

/* The node's three steps; each accepts NULL. First nothing more is sent, and waiting clients get 202... */
void queues_drain(struct queues *queues);
/* ...then what is under way is aborted... */
void queues_stop(struct queues *queues);
/* ...and when the loop has no work left, the rest is freed. */
void queues_free(struct queues *queues);

/* A JSON array, or NULL if there is no queue. */
struct json_t *queues_status(const struct queues *queues);

/* Of the store of this node's own writes, and of its record of other nodes'. */
const struct store_trouble *queues_trouble(const struct queues *queues);
const struct store_trouble *queues_ledger_trouble(const struct queues *queues);

/* `ibid queue ...`, in the form of a service whose state is the queues. */
extern const struct ibid_service queue_commands;

#endif
