/* One stream to a peer: turns a channel's bytes into frames and back, through TLS if the link has it. Frames
 * go to the handshake, and after that to the session. */
#ifndef LINK_CONNECTION_CONNECTION_H
#define LINK_CONNECTION_CONNECTION_H

#include "link/connection/handshake.h"
#include "link/link.h"

struct ibid_connection {
    struct ibid_link *link;
    struct ibid_list in_link;
    struct ibid_list as_stranger;
    void *channel;
    char *remote;
    bool dialled; /* by this end */
    uint64_t began_at;
    struct secret secret;
    uint8_t binding[DIGEST_SIZE]; /* see ibid_node_binding */
    struct traffic traffic;
    size_t unspent; /* bytes that its link's budget has yet to count */

    struct tls *tls;
    struct ibid_buffer input;  /* the start of a frame */
    struct ibid_buffer output; /* whole frames */
    struct ibid_buffer wire;   /* what TLS made of them */
    size_t overdraft;          /* bytes written since the channel last had credit */
    struct ibid_task flush;
    size_t decoded;         /* bytes of requests rebuilt in this turn */
    struct ibid_timer rest; /* runs while whole frames wait in `input` for the next turn */

    struct handshake handshake;
    uint64_t offered;        /* the hash of the offer as the other end last heard it */
    struct peer *peer;       /* NULL until the handshake is done */
    struct session *session; /* NULL then, and after it has ended */

    bool closed;
    struct ibid_error why;
};

/* `dialled_with` is NULL if the other end dialled. */
struct ibid_connection *connection_new(struct ibid_link *link, void *channel, const char *remote,
                                       const struct secret *dialled_with);

/* Its `peer` has been set, so its handshake counts against the budget. */
void connection_note_proved(struct ibid_connection *connection);

/* Where to add whole frames, which go out at the end of this turn ahead of any parcel. */
struct ibid_buffer *connection_output(struct ibid_connection *connection);

/* Stops reading, and reaps the connection later in this turn. Only the first reason counts. Returns false, to
 * end a function that fails. */
bool connection_close(struct ibid_connection *connection, const char *format, ...) IBID_PRINTF(2, 3);

/* The same, and tells the other end, whose operator is as likely to be the one who must act. */
bool connection_refuse(struct ibid_connection *connection, const char *format, ...) IBID_PRINTF(2, 3);

/* Ends the session, sends what is in the output, hangs up and frees a closed connection. */
void connection_reap(struct ibid_connection *connection);

#endif
