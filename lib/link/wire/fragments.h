/* A frame in pieces. Each frame under way has a slot, and counts as sent where its last piece is. */
#ifndef LINK_WIRE_FRAGMENTS_H
#define LINK_WIRE_FRAGMENTS_H

#include "link/wire/frame.h"

enum { FRAGMENT_SLOTS = 16, MAX_BYTES_IN_SLOTS = MAX_FRAME_SIZE + (4 << 20) };

void fragment_write(struct ibid_buffer *out, unsigned slot, struct ibid_span piece, bool last);

/* A zeroed one is ready. */
struct reassembly {
    struct ibid_buffer slots[FRAGMENT_SLOTS];
    size_t size;
};

/* Takes a fragment's payload. If that completes a frame, moves it to `whole` for the caller to free.
 * False if the fragment is malformed or past the limit. */
bool reassembly_add(struct reassembly *reassembly, struct ibid_span payload, struct ibid_buffer *whole);

void reassembly_free(struct reassembly *reassembly);

#endif
