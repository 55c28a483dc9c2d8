/* One stream to a peer: turns a channel's bytes into frames and back, through TLS if the link has it. */
#ifndef LINK_CONNECTION_CONNECTION_H
#define LINK_CONNECTION_CONNECTION_H

#include "link/peer/meter.h"
#include "link/peer/peer.h"
#include "link/wire/frame.h"

/* How a link hears of one of its connections. */
struct connection_callbacks {
    /* The secret with this id, borrowed for the moment, or NULL. */
    const struct secret *(*find_secret)(struct ibid_connection *connection, const uint8_t id[SECRET_ID_SIZE]);

    /* A frame has come while it has no user. It is empty if it was too large for a handshake. */
    void (*receive)(struct ibid_connection *connection, struct ibid_span message);

    /* It has been reaped, and may be freed. */
    void (*ended)(struct ibid_connection *connection);
};

/* How the session that uses it does. Each is given the connection's `user`. */
struct connection_user_callbacks {
    void (*receive)(void *user, struct ibid_span message);

    /* Adds about `credit` bytes of frames, and returns whether more are waiting. */
    bool (*fill)(void *user, struct ibid_buffer *out, size_t credit);
    void (*sent)(void *user, size_t size);
    void (*received)(void *user, size_t size);

    /* After each read: whether a frame has been left unfinished. */
    void (*read_ended)(void *user, bool mid_frame);
    void (*writable)(void *user);

    /* The connection has closed. This must clear its `user`. */
    void (*stop)(void *user);
};

/* What the connections of one link share. */
struct carrier {
    struct ibid_loop *loop;
    const struct connection_callbacks *callbacks;
    const struct ibid_transport *channels; /* for its `credit`, `write` and `hang_up` */
    struct ibid_meter *meter;              /* NULL if it has none */
    bool is_metered_below;                 /* whole packets are counted instead */
};

struct ibid_connection {
    const struct carrier *carrier;
    void *channel;
    char *remote;
    bool dialled; /* by this end */
    bool proved;  /* the other end has the secret */
    uint64_t began_at;
    struct secret secret;
    uint8_t binding[DIGEST_SIZE]; /* see ibid_node_binding */
    struct traffic traffic;
    size_t unspent; /* bytes that the meter has yet to count */

    struct tls *tls;
    struct ibid_buffer input;  /* the start of a frame */
    struct ibid_buffer output; /* whole frames */
    struct ibid_buffer wire;   /* what TLS made of them */
    size_t over_credit;        /* bytes written since the channel last had credit */
    struct ibid_task flush;
    size_t decoded;         /* bytes of requests rebuilt in this turn */
    struct ibid_timer rest; /* runs while whole frames wait in `input` for the next turn */

    const struct connection_user_callbacks *user_callbacks;
    void *user; /* NULL before the session, and after it */
    bool closed;
    struct ibid_error why;
};

/* `connection` is zeroed. `dialled_with` is NULL if the other end dialled. */
void connection_init(struct ibid_connection *connection, const struct carrier *carrier, void *channel,
                     const char *remote, const struct secret *dialled_with, bool with_tls);

/* From now on its bytes count against the budget, and so do those of its handshake. */
void connection_note_proved(struct ibid_connection *connection);

/* Where to add whole frames, which go out at the end of this turn ahead of any frame source. */
struct ibid_buffer *connection_output(struct ibid_connection *connection);

/* Stops reading, and reaps the connection later in this turn. Only the first reason counts. Returns false, to
 * end a function that fails. */
bool connection_close(struct ibid_connection *connection, const char *format, ...) IBID_PRINTF(2, 3);

/* The same, and tells the other end, whose operator is as likely to be the one who must act. */
bool connection_refuse(struct ibid_connection *connection, const char *format, ...) IBID_PRINTF(2, 3);

/* Stops its user, sends what is in the output, and hangs up a closed connection. */
void connection_reap(struct ibid_connection *connection);

#endif
