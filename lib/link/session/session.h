/* A connection that has proved its secret, and now speaks for its peer. Either end may ask. */
#ifndef LINK_SESSION_SESSION_H
#define LINK_SESSION_SESSION_H

#include "link/connection/connection.h"
#include "link/exchange/answerer.h"
#include "link/exchange/asker.h"
#include "link/exchange/stream.h"
#include "link/session/outbox.h"
#include "link/session/pulse.h"
#include "link/session/ration.h"

/* The most requests that one end may have unanswered. */
enum { MAX_OUTSTANDING = 4096 };

struct session {
    struct ibid_connection *connection;
    const struct link_config *config;
    struct peer *peer;
    struct signer *signer;
    bool compact;
    bool announced; /* to the services */
    unsigned their_mode;
    char *their_handlers;
    struct clock_reading their_clock, clock_told; /* the first is unset if the peer is of release 0.1.0 */
    uint64_t amendments_sent, amendments_heard;   /* to the offers of the handshake */

    struct outbox outbox;
    struct reassembly reassembly;
    struct pulse pulse;
    struct asker asker;
    struct answerer answerer;
    struct streams streams;
    struct ration ration;
    size_t held; /* bytes of messages gathered to cross whole */
};

/* Sets the connection's session. The peer must have none. */
void session_begin(struct ibid_connection *connection, const struct offer *offer);

/* Fails its exchanges and frees it. The connection must be closed, with its reason. */
void session_end(struct session *session);

/* The mode of the exchanges that this end asks. */
bool session_is_semantic(const struct session *session);

/* Whether any exchange that this end asked is unfinished. */
bool session_is_asking(const struct session *session);

/* A turn that is ready to use. */
struct coding session_coding(const struct session *session, enum role role);

/* From the connection. */
void session_receive(struct session *session, struct ibid_span message);
bool session_fill(struct session *session, struct ibid_buffer *out, size_t credit);
void session_note_sent(struct session *session, size_t size);
void session_note_received(struct session *session, size_t size);
void session_note_mid_frame(struct session *session, bool mid_frame);
void session_note_writable(struct session *session);

#endif
