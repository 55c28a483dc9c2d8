/* A node's peers. A peer outlives its connections: it owns the references, and one session at a time speaks
 * for it. */
#ifndef LINK_PEER_H
#define LINK_PEER_H

#include "codec/codec.h"
#include "link/costs.h"
#include "link/session/engagement.h"

#include <ibid/loop.h>

enum { INCARNATION_SIZE = 8 };

struct traffic {
    uint64_t sent;
    uint64_t received;
};

struct peer {
    struct network *network;
    struct ibid_table_link by_name;
    struct ibid_list in_network;
    char name[IBID_MAX_NAME + 1];
    struct session *session; /* NULL while it is down */
    uint64_t sessions;       /* how many it has had, which numbers the latest */
    struct ibid_list standbys;
    struct ibid_task review; /* posted whenever its connections change */

    struct references asked;
    struct references answered;
    struct journal journal;
    uint32_t replies_received; /* what its journal's `sent` should be */
    uint8_t incarnation[INCARNATION_SIZE];
    uint64_t era; /* how many incarnations of it this one has met */
    struct engagement engagement;

    /* Its part of what all peers share. See share_has_room. */
    size_t active;       /* of max_active: its requests, and those that wait for its replies */

    /* For status. */
    const struct link_config *link; /* the last used, or the first that names it, or NULL */
    struct traffic traffic;         /* all that the transport carried */
    uint64_t http_bytes;            /* what the same exchanges take as HTTP/1.1 */
    uint64_t verdicts[VERDICT_FULL + 1];
    uint64_t misses;
    uint64_t changed_at; /* when its last session began or ended */
};

/* Whether a peer that holds `own` of `limit`, of which `all` is taken, may take more. One alone stops at
 * three quarters, and the next at three quarters of the rest. */
static inline bool share_has_room(size_t own, size_t all, size_t limit)
{
    return all < limit && own < 3 * (limit - all);
}

/* Is told, from the loop, that a peer may have come up, gone down or begun or ended a move. */
struct peer_watcher {
    struct ibid_list in_network;
    void (*changed)(struct peer_watcher *watcher, struct peer *peer);
};

/* Joins `asker` to whatever answers a request from `peer`. `hop` lasts while the request's head is sent,
 * and meanwhile takes on what the pipeline here adds. */
typedef void network_answerer(void *context, struct ibid_port *asker, const char *peer,
                              struct hop_options *hop);

struct network {
    struct ibid_loop *loop;
    const struct config *config;
    struct reference_pool *pool;
    struct budgets *budgets;
    network_answerer *answer;
    void *context;
    uint8_t incarnation[INCARNATION_SIZE]; /* tells this run of the node from every other */
    uint32_t seq_limit;                    /* the count of requests at which SEQ_RESET is sent */
    struct ibid_table by_name;
    struct ibid_list peers;
    struct ibid_list links;
    struct ibid_list watchers;
    size_t answers_under_way;
    uint64_t began_at;
    struct costs costs;
};

void network_init(struct network *network, struct ibid_loop *loop, const struct config *config,
                  struct reference_pool *pool, network_answerer *answer, void *context);

/* Every link must be closed and every exchange over. */
void network_destroy(struct network *network);

struct peer *peer_find(const struct network *network, struct ibid_span name);

/* For a name taken from a host. An exact match comes first. */
struct peer *peer_find_nocase(const struct network *network, struct ibid_span name);

/* A peer that is up, and whose name differs from `name` only in case; or NULL. */
const struct peer *peer_find_namesake(const struct network *network, const char *name);

/* Makes the peer if it is new. `name` must be valid. */
struct peer *peer_get(struct network *network, const char *name);

#endif
