#include "link/wire/fragments.h"

enum { LAST = 0x80 };

void fragment_write(struct ibid_buffer *out, unsigned slot, struct ibid_span piece, bool last)
{
    const size_t start = frame_begin(out, OP_FRAGMENT);

    ibid_buffer_add_byte(out, slot | (last ? LAST : 0));
    ibid_buffer_add(out, piece);
    frame_end(out, start);
}

bool reassembly_add(struct reassembly *reassembly, struct ibid_span payload, struct ibid_buffer *whole)
{
    struct ibid_reader in = {.rest = payload};
    const uint64_t tag = ibid_take_big(&in, 1);
    const uint64_t slot = tag & ~(uint64_t)LAST;

    if (in.rest.size == 0 || slot >= FRAGMENT_SLOTS || reassembly->size + in.rest.size > MAX_BYTES_IN_SLOTS)
        return false;
    ibid_buffer_add(&reassembly->slots[slot], in.rest);
    reassembly->size += in.rest.size;
    if (tag & LAST) {
        *whole = reassembly->slots[slot];
        reassembly->slots[slot] = (struct ibid_buffer){0};
        reassembly->size -= whole->size;
    }
    return true;
}

void reassembly_free(struct reassembly *reassembly)
{
    for (unsigned slot = 0; slot < FRAGMENT_SLOTS; slot++)
        ibid_buffer_free(&reassembly->slots[slot]);
}
