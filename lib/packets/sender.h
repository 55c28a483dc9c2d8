/* Cuts a stream into numbered segments, and keeps each until it is acknowledged. It is handed its time. */
#ifndef PACKETS_SENDER_H
#define PACKETS_SENDER_H

#include "packets/air.h"

struct segment {
    struct ibid_list link;
    uint64_t number;
    uint64_t order;   /* among all transmissions, of its latest */
    uint64_t sent_at; /* when its last byte left */
    bool is_repeat;
    bool is_alone; /* it was small, and nothing was ahead of it, so its round trip is the path's own */
    bool is_due;   /* to be sent, for the first time or again */
    size_t size;
    char data[];
};

struct sender {
    const struct ibid_line *line;
    struct ibid_buffer unsent;
    size_t taken;

    struct ibid_list segments; /* unacknowledged, in order */
    uint64_t next_number;
    uint64_t transmissions;
    size_t due_count;
    size_t in_flight; /* bytes */

    bool measured;
    uint64_t rtt, rtt_spread, least_rtt;
    uint64_t waiting_since;
    unsigned timeouts; /* in a row */

    /* For a line of unknown rate. */
    unsigned kept_timeouts; /* earlier ones, which still count until a round trip is measured */
    size_t window;
    size_t slow_start_until;
    uint64_t last_cut; /* the count of transmissions when the window was last cut */
};

void sender_init(struct sender *sender, const struct ibid_line *line);
void sender_destroy(struct sender *sender);

void sender_add(struct sender *sender, struct ibid_span bytes);

/* How many more bytes it would like. */
size_t sender_credit(const struct sender *sender);

/* Packets that could be sent now, and whether any are held back as well. */
size_t sender_ready(const struct sender *sender);
bool sender_has_more(const struct sender *sender);

/* Whether everything has been acknowledged. */
bool sender_is_idle(const struct sender *sender);

/* Takes the next segment to send, if any is ready. Report when it will have left with sender_note_sent. */
struct segment *sender_next(struct sender *sender);
void sender_note_sent(struct sender *sender, struct segment *segment, uint64_t left_at);

/* False if it acknowledges what was never sent. */
bool sender_acknowledge(struct sender *sender, const struct flow *flow, uint64_t now);

/* How long to wait for an acknowledgement, and until when; UINT64_MAX if none is awaited. */
uint64_t sender_patience(const struct sender *sender);
uint64_t sender_deadline(const struct sender *sender);

/* Makes something due whose acknowledgement will show what else was lost. */
void sender_probe(struct sender *sender);

#endif
