/* Makes reliable streams out of the packets of a transport, so that nothing above need know the difference.
 */
#ifndef PACKETS_PACKETS_H
#define PACKETS_PACKETS_H

#include "runtime/runtime.h"

#include <ibid/transport.h>

struct packet_layer;

/* All that the library asks of its user. */
struct packet_callbacks {
    /* A stream has begun, on `channel`. `dialled_with` is NULL if the other end dialled. What it returns is
     * only handed to the last three. */
    struct ibid_connection *(*connected)(void *context, void *channel, const char *remote,
                                         const struct secret *dialled_with);
    void (*unanswered)(void *context);                         /* a dial has failed */
    void (*unknown_secret)(void *context, const char *remote); /* a caller has been ignored */
    void (*count)(void *context, size_t bytes);                /* of one packet and its framing */

    void (*received)(struct ibid_connection *connection, struct ibid_span bytes);
    void (*writable)(struct ibid_connection *connection);
    void (*lost)(struct ibid_connection *connection, const char *why);
};

/* `state` is the transport's, which is open, and outlasts the layer. */
struct packet_layer *packet_layer_new(struct ibid_loop *loop, const struct ibid_transport *transport,
                                      void *state, const struct packet_callbacks *callbacks, void *context);

/* Tells the other ends. Accepts NULL. */
void packet_layer_free(struct packet_layer *layer);

/* Copies the secret. */
void packet_layer_dial(struct packet_layer *layer, const struct secret *secret);

/* `keyring` has the secrets that a caller may dial with. */
void packet_layer_receive(struct packet_layer *layer, const struct keyring *keyring, struct ibid_span from,
                          struct ibid_span packet);

/* Whether the other ends have acknowledged all that was written. */
bool packet_layer_is_drained(const struct packet_layer *layer);

/* Has `credit`, `write` and `hang_up`, for a channel. */
extern const struct ibid_transport packet_channels;

#endif
