/* The integers and byte strings that records, logs and calls are made of. */
#ifndef FILES_FORMAT_WIRE_H
#define FILES_FORMAT_WIRE_H

#include <ibid/buffer.h>

/* Seven bits to a byte, lowest first; the top bit says that more follow. */
static inline void put_number(struct ibid_buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        ibid_buffer_add_byte(out, (unsigned)(number & 0x7f) | 0x80);
    ibid_buffer_add_byte(out, (unsigned)number);
}

static inline void put_bytes(struct ibid_buffer *out, const void *bytes, size_t size)
{
    ibid_buffer_add(out, ibid_span(bytes, size));
}

static inline void put_text(struct ibid_buffer *out, struct ibid_span text)
{
    put_number(out, text.size);
    ibid_buffer_add(out, text);
}

/* Reading past the end gives zeros and sets `broken`, so a parser checks once. */
struct cursor {
    struct ibid_span rest;
    bool broken;
};

static inline struct ibid_span get_span(struct cursor *in, uint64_t size)
{
    in->broken |= size > in->rest.size;
    const struct ibid_span got = ibid_span(in->rest.data, in->broken ? 0 : (size_t)size);

    in->rest = ibid_span_after(in->rest, in->broken ? in->rest.size : got.size);
    return got;
}

static inline void get_bytes(struct cursor *in, void *place, size_t size)
{
    const struct ibid_span got = get_span(in, size);

    memset(place, 0, size);
    if (got.size)
        memcpy(place, got.data, size);
}

static inline uint64_t get_number(struct cursor *in)
{
    uint64_t number = 0;
    uint8_t byte = 0x80;

    for (unsigned shift = 0; shift < 64 && (byte & 0x80); shift += 7) {
        get_bytes(in, &byte, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        in->broken |= shift == 63 && byte > 1;
    }
    return number;
}

static inline struct ibid_span get_text(struct cursor *in)
{
    return get_span(in, get_number(in));
}

static inline bool cursor_finished(const struct cursor *in)
{
    return !in->broken && in->rest.size == 0;
}

#endif
