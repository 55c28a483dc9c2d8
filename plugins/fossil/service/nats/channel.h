/* One end of one exchange: a request, and then its reply. Each crosses as one message if it fits, and
 * otherwise in pieces, at its receiver's pace. These are the messages that are not a whole body:
 *
 *     pieces SIZE       in place of a body
 *     have COUNT        the receiver has that many bytes, and has room for a window more
 *     piece OFFSET LF   and then the bytes
 *     wait              the request is still being worked on
 *     busy              it will not be
 *
 * None can begin a body, in any framing. A piece that is lost fails the exchange. */
#ifndef FOSSIL_SERVICE_NATS_CHANNEL_H
#define FOSSIL_SERVICE_NATS_CHANNEL_H

#include "service/nats/endpoint.h"

#include <ibid/buffer.h>

enum channel_news {
    CHANNEL_ARRIVED,   /* `incoming` is whole */
    CHANNEL_DELIVERED, /* all that was sent has gone, if it was one message, or has arrived */
    CHANNEL_UNHEARD,   /* nobody is at the far end, or there is no connection */
    CHANNEL_BROKEN,
};

/* Keep it inside its owner, zeroed at first. */
struct channel {
    struct subject far; /* whoever last wrote */
    struct ibid_buffer incoming;
    size_t expected; /* the size that `incoming` will have, if it comes in pieces */
    struct ibid_buffer outgoing;

    /* The rest is private. */
    struct endpoint *endpoint;
    void (*tell)(struct channel *channel, enum channel_news news, const char *why);
    struct inbox inbox;
    struct ibid_timer timer;
    size_t sent;
    bool awaits_connection;
    bool far_is_ibid; /* and so takes pieces, which show progress as a whole message cannot */
    bool is_working;
};

/* `tell` may close or free the channel. It has a `why` only for the two failures, after which it must. */
void channel_open(struct channel *channel, struct endpoint *endpoint, struct ibid_span far,
                  void (*tell)(struct channel *channel, enum channel_news news, const char *why));

/* Sends a copy of `body`, as soon as there is a connection. May call `tell`. */
void channel_send(struct channel *channel, struct ibid_span body);

/* Takes the message that began the exchange, which came by another way than the inbox. May call `tell`. */
void channel_take(struct channel *channel, const struct ibid_nats_message *message);

/* Until the next channel_send, asks the far end to wait, and expects nothing of it. */
void channel_keep_waiting(struct channel *channel);

/* Turns away a request, with no channel needed. */
void channel_refuse(struct endpoint *endpoint, const char *far);

/* Nothing more is sent or told, and the endpoint is let go. `incoming` stays. Harmless if not open. */
void channel_close(struct channel *channel);

/* Closes it, and leaves it as if zeroed. */
void channel_free(struct channel *channel);

#endif
