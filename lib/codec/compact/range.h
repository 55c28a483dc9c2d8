/* A binary arithmetic coder that runs either way. Each call takes the value to write and returns the value
 * written or read, so one piece of code is both the encoder and the decoder, and the two cannot disagree. */
#ifndef CODEC_COMPACT_RANGE_H
#define CODEC_COMPACT_RANGE_H

#include <ibid/buffer.h>

enum { CHANCE_BITS = 16, EVEN_CHANCE = 1 << (CHANCE_BITS - 1) };

struct range_coder {
    uint32_t low;
    uint32_t high;
    struct ibid_buffer *out; /* NULL when decoding */
    struct ibid_span in;
    uint32_t code;
    size_t settled;   /* bytes that have left the range; the same at both ends */
    unsigned padding; /* zero bytes read past the end */
};

static inline void range_shift_in(struct range_coder *coder)
{
    coder->code <<= 8;
    if (coder->in.size) {
        coder->code |= (unsigned char)coder->in.data[0];
        coder->in = ibid_span_after(coder->in, 1);
    } else {
        coder->padding++;
    }
}

static inline struct range_coder range_encoder(struct ibid_buffer *out)
{
    return (struct range_coder){.high = UINT32_MAX, .out = out};
}

static inline struct range_coder range_decoder(struct ibid_span in)
{
    struct range_coder coder = {.high = UINT32_MAX, .in = in};

    for (size_t i = 0; i < sizeof coder.code; i++)
        range_shift_in(&coder);
    return coder;
}

/* Whether a decoder has read more than any encoder could have meant. */
static inline bool range_overrun(const struct range_coder *coder)
{
    return coder->padding > sizeof coder->code;
}

/* `chance` is that of a 1, from 1 to 65535. */
static inline bool range_code(struct range_coder *coder, unsigned chance, bool bit)
{
    const uint32_t middle =
        coder->low + (uint32_t)((uint64_t)(coder->high - coder->low) * chance >> CHANCE_BITS);

    if (!coder->out)
        bit = coder->code <= middle;
    const uint32_t if_one = 0 - (uint32_t)bit;
    coder->high ^= (coder->high ^ middle) & if_one;
    coder->low ^= (coder->low ^ (middle + 1)) & ~if_one;
    while ((coder->low ^ coder->high) >> 24 == 0) {
        if (coder->out)
            ibid_buffer_add_byte(coder->out, coder->low >> 24);
        else
            range_shift_in(coder);
        coder->settled++;
        coder->low <<= 8;
        coder->high = coder->high << 8 | 0xff;
    }
    return bit;
}

/* Appends `count` bits to `front`: the low ones of `value`, highest first, each at an even chance. */
static inline uint64_t range_code_bits(struct range_coder *coder, uint64_t front, uint64_t value,
                                       unsigned count)
{
    while (count--)
        front = front << 1 | range_code(coder, EVEN_CHANCE, value >> count & 1);
    return front;
}

/* The ends of the range differ in their top byte, so one byte, with zeros after it, always lies inside. */
static inline void range_finish(struct range_coder *coder)
{
    if (coder->low)
        ibid_buffer_add_byte(coder->out, ((coder->low - 1) >> 24) + 1);
}

#endif
