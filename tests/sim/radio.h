/* The transport `radio`: packets between two sites, which may be lost, repeated, damaged or reordered. */
#ifndef SIM_RADIO_H
#define SIM_RADIO_H

#include "line.h"

struct radio {
    /* A scenario may change these; `told` counts from each node's next conversation. */
    struct ibid_line told; /* what the nodes are told of it */
    uint64_t rate;         /* bytes a second, each way */
    size_t buffer;         /* bytes that may wait to be sent; more are dropped */
    uint64_t latency;
    uint64_t jitter;
    unsigned loss; /* these three are chances in 100 */
    unsigned repeats;
    unsigned damage;
    struct ibid_buffer *elsewhere; /* takes the latest packet that is sent to any other address */

    uint64_t sent[SIDES]; /* bytes, with framing */
    unsigned collisions;
    unsigned overflows;
    struct ibid_span first_packets[SIDES][8];

    /* Private. */
    struct world *world;
    struct station {
        struct radio *radio;
        struct ibid_link *link; /* NULL while that site's node is down */
        uint64_t busy_until;
        size_t packets;
    } stations[SIDES];
    struct ibid_list in_air;
};

extern const struct ibid_transport radio_plugin;

/* A clean full-duplex serial line. Both links name their peer, and have the further keys `options`. The radio
 * belongs to the world. */
struct radio *radio_new(struct site *one, struct site *other, unsigned baud, const char *options);

/* Delivers a packet as if `from` had sent it. */
void radio_inject(struct radio *radio, enum side from, struct ibid_span packet);

#endif
