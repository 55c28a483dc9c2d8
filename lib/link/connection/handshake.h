/* The first frames of a connection: who is there, what each end can do, and on a plain link the proof of the
 * secret. It ends by handing the connection to failover.h, or by closing it. */
#ifndef LINK_CONNECTION_HANDSHAKE_H
#define LINK_CONNECTION_HANDSHAKE_H

#include "link/connection/failover.h"

enum { MAX_HANDSHAKE_FRAME_SIZE = 8192 };

/* What the other end said of itself. */
/* What a node's calendar said at a moment of this node's loop. */
struct clock_reading {
    bool is_set;
    int64_t date;
    uint64_t at;
};

enum { CLOCK_SIZE = 5 };

struct offer {
    bool compact;
    bool contested; /* it has, or may be about to have, another connection with this node */
    unsigned rank;
    unsigned mode;
    uint8_t incarnation[INCARNATION_SIZE];
    uint32_t replies_received;
    char *handlers;
    struct clock_reading clock; /* release 0.1.0 sends none */
};

struct handshake {
    enum opcode awaited;
    struct clock_reading clock_told; /* in this end's offer */
    char name[IBID_MAX_NAME + 1];
    bool uncontested; /* this end has made an offer, and not a contested one */
    struct offer offer;
    struct ibid_buffer transcript; /* both ends' HELLO and OFFER, the dialler's first */
    struct ibid_timer deadline;
    struct standby standby;
};

void handshake_begin(struct ibid_connection *connection);
void handshake_receive(struct ibid_connection *connection, struct ibid_span message);

/* For bytes that cannot be a handshake. */
void handshake_refuse_gibberish(struct ibid_connection *connection);

void handshake_destroy(struct handshake *handshake);

struct ibid_link;

/* Adds the part of the link's offer that a reload can change, as "RANK;MODE;0;LABELS", and returns its
 * hash. */
uint64_t handshake_spell_terms(const struct ibid_link *link, struct ibid_buffer *out);

#endif
