/* The packets of the packet layer, as doc/internals/packets.md gives them. */
#ifndef PACKETS_FORMAT_H
#define PACKETS_FORMAT_H

#include "runtime/runtime.h"

enum packet_kind { KIND_NONE, KIND_OPEN, KIND_ACCEPT, KIND_CLOSE, KIND_UNKNOWN, KIND_FLOW };

enum {
    PACKET_NONCE_SIZE = 8,
    SEGMENT_OVERHEAD = 13,
    MOST_TO_FOLLOW = 7,
    /* Segments from the first that is missing, which a receiver holds and a map can describe. */
    SEGMENT_WINDOW = 256,
};

/* What a packet of an open conversation says. */
struct flow {
    uint64_t awaited;     /* every segment before this one has come */
    struct ibid_span map; /* a bit for each later one that has, lowest bit first */
    bool has_segment;
    uint64_t number;
    struct ibid_span data;
    bool more;          /* the sender has more waiting */
    unsigned to_follow; /* on a half-duplex line, packets left in its turn */
};

/* The key of one conversation, as one end uses it. */
struct seal {
    struct signer *signer;
    bool dialled;
};

enum packet_kind packet_kind(struct ibid_span packet);

/* Each of these adds a packet to the empty `out`. */
void open_write(const struct secret *secret, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_buffer *out);
void accept_write(const struct seal *seal, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_buffer *out);
void close_write(const struct seal *seal, struct ibid_buffer *out);
void unknown_write(struct ibid_buffer *out);
void flow_write(const struct seal *seal, const struct flow *flow, struct ibid_buffer *out);

/* Returns the secret that signed it, or NULL. */
const struct secret *open_read(const struct keyring *keyring, struct ibid_span packet,
                               uint8_t nonce[PACKET_NONCE_SIZE]);

/* For the dialler: makes the seal if the packet answers its `nonce`. */
bool accept_read(const struct secret *secret, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_span packet,
                 struct seal *seal);

bool close_read(const struct seal *seal, struct ibid_span packet);

/* Only the low bits of numbers are sent. Set `awaited` and `number` to what they should be near. */
bool flow_read(const struct seal *seal, struct ibid_span packet, struct flow *flow);

/* Free its signer. */
struct seal seal_make(const struct secret *secret, const uint8_t dialler_nonce[PACKET_NONCE_SIZE],
                      const uint8_t listener_nonce[PACKET_NONCE_SIZE], bool dialled);

#endif
