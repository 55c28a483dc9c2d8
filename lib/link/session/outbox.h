/* What waits to be sent on a connection, and in what order.
 *
 * A parcel is asked for its frame only when the channel has credit, so it can be withdrawn until then, and
 * what it does on being sent happens in wire order. On the compact wire a large frame goes in fragments, and
 * small ones pass it. A priority is served only while no higher one has anything to send. */
#ifndef LINK_SESSION_OUTBOX_H
#define LINK_SESSION_OUTBOX_H

#include "codec/codec.h"
#include "link/wire/fragments.h"

#include <ibid/loop.h>

struct parcel;

struct parcel_type {
    /* Adds one frame to `out`; one larger than `room` will go in fragments. Or adds nothing, and the parcel
     * is out of the outbox until it is posted again. */
    void (*write)(struct parcel *parcel, struct ibid_buffer *out, size_t room);
    /* Its last byte is written. The parcel may be freed. */
    void (*sent)(struct parcel *parcel);
};

/* Keep it inside its owner. Set `type` and `priority`, and zero the rest. */
struct parcel {
    const struct parcel_type *type;
    enum ibid_priority priority;
    bool essential; /* no budget stops it */
    struct ibid_list link;
    struct ibid_buffer frame; /* while it goes in fragments */
    size_t written;
    unsigned slot;
};

struct outbox {
    struct ibid_task *flush;
    bool may_fragment;
    struct queues {
        struct ibid_list fresh;
        struct ibid_list lengthy; /* take turns, a piece each */
        size_t fresh_run;         /* bytes of fresh frames since the last such turn */
    } queues[PRIORITIES];
    unsigned busy_slots;
    size_t bytes_in_slots;
};

/* `flush` is posted whenever there is something new to send. */
void outbox_init(struct outbox *outbox, struct ibid_task *flush, bool may_fragment);

void outbox_post(struct outbox *outbox, struct parcel *parcel);

/* For a parcel that has much to send, a frame at a time: it takes turns with those in fragments. */
void outbox_post_lengthy(struct outbox *outbox, struct parcel *parcel);

/* Takes a parcel out of whatever list it is in. One that has begun to be written can only be withdrawn when
 * the connection ends. */
void parcel_withdraw(struct parcel *parcel);

static inline bool parcel_is_in_fragments(const struct parcel *parcel)
{
    return parcel->frame.size > 0;
}

static inline bool parcel_has_begun(const struct parcel *parcel)
{
    return parcel->written > 0;
}

/* Bytes still to be written of the frames of one priority that go in fragments. */
size_t outbox_left_in_slots(const struct outbox *outbox, enum ibid_priority priority);

/* Adds about `credit` bytes of frames to `out`, and bulk only if `with_bulk`. Returns whether more such are
 * waiting. */
bool outbox_fill(struct outbox *outbox, struct ibid_buffer *out, size_t credit, bool with_bulk);

#endif
