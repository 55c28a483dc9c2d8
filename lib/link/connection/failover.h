/* Which of a peer's connections speaks for it.
 *
 * A handshake that neither end contests begins a session at once. Any other leaves a standby, which its
 * dialler claims as soon as it has no session, or moves to after a trial if it costs less than the session's.
 * An end gives up its session before it claims or grants, so the count of replies that it then sends is
 * final.
 *
 * A claim by another process than the session's may be a restart, or a clone with the same name and secret.
 * So the session is pinged first, and keeps its place if it answers. */
#ifndef LINK_CONNECTION_FAILOVER_H
#define LINK_CONNECTION_FAILOVER_H

#include "link/peer.h"
#include "link/wire/frame.h"

enum standing {
    STANDING_NONE, /* still in its handshake */
    STANDING_DISMISSED,
    STANDING_IN_USE,
    STANDING_BY,
    STANDING_CHECKING,  /* the dialler awaits an echo */
    STANDING_PREPARING, /* or READY */

    /* From here on, new requests wait for it. */
    STANDING_QUIETING, /* this end's requests are finishing on the old connection */
    STANDING_READY,    /* the listener's have */
    STANDING_CLAIMED,
    STANDING_CHALLENGING, /* it has claimed, and the session of another process has been pinged */
};

struct standby {
    enum standing standing;
    struct ibid_list in_peer;
    struct ibid_timer timer;
    uint64_t until;    /* the end of its trial, or of the wait for quiet */
    uint64_t moved_at; /* when a planned move made it the session, or 0 */

    uint64_t challenged_session; /* its number among the peer's */
    uint32_t challenge;          /* the id of the ping */
};

/* Whether a new connection with `name` might not be the only one. */
bool failover_is_contested(const struct network *network, const char *name);

/* Takes a connection that has proved its secret. */
void failover_admit(struct ibid_connection *connection);

/* Takes a frame that came on a standby. False if it is malformed or out of place. */
bool failover_receive(struct ibid_connection *connection, const struct frame *frame);

/* The connection is being reaped. */
void failover_forget(struct ibid_connection *connection);

/* The sum of its link's ranks at the two ends, who therefore agree on it. Less is better. */
unsigned failover_cost(const struct ibid_connection *connection);

/* Whether the peer is about to have a new session. That is settled within a bounded time. */
bool peer_is_moving(const struct peer *peer);

/* The body of a peer's `review` task. */
void failover_review(void *peer);

#endif
