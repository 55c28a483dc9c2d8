/* One entry under `links:`. It owns its transport and its connections, and may outlast a reload. */
#ifndef LINK_LINK_H
#define LINK_LINK_H

#include "budget/budget.h"
#include "link/peer.h"
#include "runtime/runtime.h"

struct ibid_link {
    struct network *network;
    struct ibid_list in_network;
    const struct link_config *config; /* its entry in `generation` */
    struct config *generation;        /* held */
    const struct link_config
        *opened_as; /* the entry that the transport was given, which stands for the link's listeners */
    struct config *opened_in; /* held */
    bool departing;           /* it has left the config, and makes no new connections */
    const struct ibid_transport *transport;
    void *state; /* the transport's */
    struct secret_watch *secrets;
    struct budget *budget; /* NULL if it has none */

    struct ibid_list connections;
    struct ibid_list strangers; /* the connections still in their handshake, oldest first */
    size_t stranger_count;

    unsigned rank;           /* how many links before it may lead to its peer; 0 if it only waits */
    unsigned setbacks;       /* how many moves to it in a row were soon undone */
    uint64_t no_better_than; /* the number of a session of the peer's that it proved not to beat */

    bool ranked;
    bool dialling;
    bool dials_in_debt; /* its last dial made a connection that an exhausted budget paid for */
    struct ibid_timer redial;
    uint64_t backoff;
    size_t secret_turn; /* which secret to dial with */

    uint64_t complaint; /* the hash of the last one logged */
    uint64_t complained_at;
    unsigned complaints; /* how many have been made */
    uint64_t complaining_since;
};

/* Adds a link for an entry of `generation` to the end of the network's, to dial once it is given its rank.
 * Blocks. Returns NULL with "FILE:LINE: ..." in `error` on failure. */
struct ibid_link *link_open(struct network *network, struct config *generation,
                            const struct link_config *config, struct ibid_error *error);

/* Gives the network's links their budgets, ranks them by their order, and has each dial that has not, or
 * whose rank has changed. */
void links_rank(struct network *network);

/* Whether the link could become `config` without a new handshake. */
bool link_can_become(const struct ibid_link *link, const struct link_config *config);
void link_become(struct ibid_link *link, struct config *generation, const struct link_config *config);

/* Makes it `departing`. It carries on with its sessions until it is closed. */
void link_depart(struct ibid_link *link);

/* Whether no exchange is under way on it, and nothing waits to be sent. */
bool link_is_idle(const struct ibid_link *link);

/* Ends its connections and frees it. Not from inside one of its own callbacks. */
void link_close(struct ibid_link *link);

/* Whether nothing waits to be sent on it. */
bool link_is_drained(const struct ibid_link *link);

/* ibid_link_connected for a link that may both dial and be dialled; either ends the link's own attempt.
 * `dialled_with` is NULL if the other end dialled. */
struct ibid_connection *link_add_connection(struct ibid_link *link, void *channel, const char *remote,
                                            const struct secret *dialled_with);

/* Logs why a peer could not be reached or was refused, unless that was said lately. */
void link_complain(struct ibid_link *link, const char *remote, const char *why);

/* For connections to report their fate. */
void link_connection_proved(struct ibid_connection *connection);
void link_connection_established(struct ibid_connection *connection);
void link_connection_ended(struct ibid_connection *connection);

#endif
