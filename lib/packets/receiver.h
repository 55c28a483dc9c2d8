/* Puts segments back in order, and decides when they must be acknowledged. It is handed its time. */
#ifndef PACKETS_RECEIVER_H
#define PACKETS_RECEIVER_H

#include "packets/air.h"

struct receiver {
    const struct ibid_line *line;
    uint64_t awaited;
    uint64_t highest_plus_one;
    struct ibid_list early; /* those past a gap, in order */
    unsigned unacknowledged;
    uint64_t acknowledge_at; /* UINT64_MAX if there is no need */
};

void receiver_init(struct receiver *receiver, const struct ibid_line *line);
void receiver_destroy(struct receiver *receiver);

/* Takes a flow's segment, and adds to `stream` whatever is now in order. */
void receiver_take(struct receiver *receiver, const struct flow *flow, uint64_t now,
                   struct ibid_buffer *stream);

/* Puts the acknowledgement in `flow`, with the map if that fits in `room` bytes. */
void receiver_acknowledge(struct receiver *receiver, size_t room, uint8_t map[SEGMENT_WINDOW / 8],
                          struct flow *flow);

#endif
