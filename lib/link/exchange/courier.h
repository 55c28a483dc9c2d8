/* Sees one request or reply through the codec and onto the wire.
 *
 * Most are planned, coded and written in one step. One that takes long, because it is coded on another thread
 * or goes in fragments, first claims its lane, so that the references it relies on hold still. Meanwhile
 * other long ones wait, and short ones pass without moving any reference. */
#ifndef LINK_EXCHANGE_COURIER_H
#define LINK_EXCHANGE_COURIER_H

#include "codec/codec.h"
#include "link/session/outbox.h"

struct courier;

struct courier_type {
    /* Fills in the empty encoding, and returns the lane to claim if it takes long, or NULL for none. */
    struct lane *(*plan)(struct courier *courier, struct encoding *encoding);
    void (*write)(struct courier *courier, const struct coded *coded, struct ibid_buffer *out);
    /* A budget has no room for the frame. It may add one to `out` instead, for which `sent` is called. */
    void (*refuse)(struct courier *courier, const char *why, struct ibid_buffer *out);
    /* The courier may be posted again or freed. */
    void (*sent)(struct courier *courier, const struct encoding *encoding);
    /* The other thread has finished with a courier that was recalled. */
    void (*returned)(struct courier *courier);
};

struct courier {
    const struct courier_type *type;
    struct parcel parcel;
    struct outbox *outbox; /* NULL once recalled */
    struct encoding encoding;
    size_t frame_size; /* of what was last written */
    struct lane *claimed;
    bool working; /* on another thread, so it must not be freed */
};

void courier_init(struct courier *courier, const struct courier_type *type, struct outbox *outbox);
void courier_post(struct courier *courier);

/* Gives up for good, as parcel_withdraw does. If the courier is `working`, wait for `returned`. */
void courier_recall(struct courier *courier);

#endif
