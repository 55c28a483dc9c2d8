/* Makes a packet transport look like a stream transport, so that nothing above need know the difference. */
#ifndef PACKETS_LAYER_H
#define PACKETS_LAYER_H

#include <ibid/transport.h>

/* Its `open` opens the transport that the link's config names. */
extern const struct ibid_transport packet_layer;

/* Whether the other ends have acknowledged all that was written. `state` is what `open` returned. */
bool packet_layer_is_drained(const void *state);

#endif
