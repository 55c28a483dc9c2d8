/* A topic is one kind of thing that syncs: artifacts, unversioned files, settings or table rows. The client
 * and the server each run a list of them, and deal themselves with logins, errors and transactions.
 *
 * For each message that comes, all of its cards go to every topic's `control`, then all to `take`; then what
 * arrived is crosslinked, and each topic may `write`. A client writes first, and goes on for as long as some
 * topic writes anything. A topic passes over cards that are not its own. */
#ifndef FOSSIL_ENGINE_TOPIC_H
#define FOSSIL_ENGINE_TOPIC_H

#include "engine/sync.h"
#include "format/card.h"
#include "repo/user.h"

/* Later versions move the login into a cookie once they hear of each other. */
#define FOSSIL_VERSION "22100 20230226 192424"

/* Begins the `message` with which a server takes a pull but not a push. */
#define PULL_ONLY "pull only "

/* A whole sync at the client; one request at the server. */
struct conversation {
    struct repo *repo;
    struct tally *tally;

    /* What the client asks for. At the server these are set only if they are allowed, and before `control`.
     */
    bool pulls;
    bool pushes;
    bool with_private;

    /* At the client; NULL and 0 at the server. A clone's first round with the topics is their round 1. */
    const struct sync_options *options;
    unsigned round; /* of the request being written, or just answered */

    /* At the server. */
    const char *user; /* NULL for nobody */
    unsigned rights;

    struct ibid_buffer *out; /* the next message's cards, which any hook may add to */
    size_t budget;

    /* A client gives up after 100 rounds in which no topic has set this. So set it only for what cannot
     * repeat. */
    bool has_progressed;

    struct ibid_error error;
    struct ibid_buffer notes; /* lines for the client's user */
    struct ibid_error
        shortfall; /* if not empty, the client carries on with the rest but ends in this failure */
};

static inline bool conversation_is_full(const struct conversation *conversation)
{
    return conversation->out->size >= conversation->budget;
}

/* `state` is the topic's own, zeroed at first, and lasts as long as the conversation. Any hook may be NULL.
 * One that returns false has set `conversation->error`, which ends the conversation; what was stored is kept.
 */
struct topic {
    size_t state_size;
    bool (*control)(struct conversation *conversation, void *state, const struct card *card);
    bool (*take)(struct conversation *conversation, void *state, const struct card *card);
    bool (*write)(struct conversation *conversation, void *state);
    /* At the client, in the last transaction of a sync that has converged. */
    void (*finish)(struct conversation *conversation, void *state);
    void (*free)(void *state);
};

/* In a transaction that has only read, takes the write lock if `message` could store anything. */
void conversation_lock_for(const struct conversation *conversation, struct ibid_span message);

/* The topics of one end, with their states. */
struct agenda {
    const struct topic *const *topics; /* followed by NULL */
    void **states;
};

struct agenda agenda_new(const struct topic *const *topics);
void agenda_free(struct agenda *agenda);

/* Each runs hooks of every topic, and stops at a failure. `message` has passed cards_check. */
bool agenda_read(const struct agenda *agenda, struct conversation *conversation, struct ibid_span message);
bool agenda_write(const struct agenda *agenda, struct conversation *conversation);
void agenda_finish(const struct agenda *agenda, struct conversation *conversation);

extern const struct topic artifacts_client, artifacts_server;
extern const struct topic clone_server;
extern const struct topic settings_client, settings_server;
extern const struct topic unversioned_client, unversioned_server;
extern const struct topic tables_client, tables_server;

#endif
