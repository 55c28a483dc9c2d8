/* FNWP-1's envelopes and frames, as doc/internals/wire.md gives them. */
#ifndef LINK_WIRE_FRAME_H
#define LINK_WIRE_FRAME_H

#include "codec/codec.h"

#include <ibid/bytes.h>

enum opcode {
    OP_LEGACY = 0x00,
    OP_REQ_FULL = 0x01,
    OP_REQ_REPEAT = 0x02,
    OP_REQ_RAW = 0x03,
    OP_REQ_DIFF = 0x04,
    OP_RESP_DIFF = 0x11,
    OP_RESP_SAME = 0x13,
    OP_RESP_RAW = 0x14,
    OP_REQ_MISS = 0x21,
    OP_ERROR = 0x30,
    OP_SEQ_RESET = 0x40,
    OP_HELLO = 0x50,
    OP_RTT_PING = 0x60,
    OP_RTT_PONG = 0x61,
    OP_RTT_LOOP = 0x62,
    OP_CLOCK = 0x63, /* ibid's own, for a peer whose offer had a clock */

    /* ibid's handshake, on either wire. */
    OP_OFFER = 0x70,
    OP_PROOF = 0x71,
    OP_MOVE = 0x79,

    /* Compact only. The last three begin ranges, whose low bits describe the payload. */
    OP_FRAGMENT = 0x72,
    OP_STREAM_REQUEST = 0x73,
    OP_STREAM_REPLY = 0x74,
    OP_STREAM_HEAD = 0x75,
    OP_STREAM_END = 0x76,
    OP_STREAM_WINDOW = 0x77,
    OP_STREAM_ABORT = 0x78,
    OP_BUDGET = 0x7a,
    OP_STREAM_DATA = 0x7c,
    OP_COMPACT_REQUEST = 0x80,
    OP_COMPACT_REPLY = 0xc0,
};

enum { DATA_COMPRESSED = 1, DATA_MORE = 2 };

enum { LENGTH_SIZE = 4 };

/* A typed body can outgrow its text by 11 bytes a field. */
enum { MAX_FRAME_SIZE = MAX_TEXT_SIZE + (1 << 20) };

/* Set in the seq of a REQ_MISS that asks for a reply again. Real ones never get near it. */
#define SEQ_BACKWARDS UINT32_C(0x80000000)

struct frame {
    unsigned opcode;
    bool has_seq;
    uint32_t seq;
    struct ibid_span payload;
};

/* As it was sent: its length, any seq, the magic, the opcode and the payload. */
static inline size_t frame_size(const struct frame *frame)
{
    return LENGTH_SIZE + (frame->has_seq ? 4U : 0U) + 4 + 1 + frame->payload.size;
}

/* Reads what followed a length. False if the magic is missing. */
bool frame_parse(struct ibid_span bytes, struct frame *frame);

/* Each begins a frame at the end of `out`, and returns what frame_end needs once the payload is added. */
size_t frame_begin(struct ibid_buffer *out, unsigned opcode);
size_t frame_begin_reply(struct ibid_buffer *out, uint32_t seq, unsigned opcode);
void frame_end(struct ibid_buffer *out, size_t start);

void frame_write_request(struct ibid_buffer *out, const struct coded *coded);
void frame_write_reply(struct ibid_buffer *out, uint32_t seq, const struct coded *coded);
void frame_write_miss(struct ibid_buffer *out, uint32_t seq, const uint8_t hash[ID_SIZE]);
/* `seq` is NULL for an error that ends the connection. */
void frame_write_error(struct ibid_buffer *out, const uint32_t *seq, unsigned status, const char *why);

bool frame_is_request(const struct frame *frame);
bool frame_is_reply(const struct frame *frame);

static inline bool frame_is_data(unsigned opcode)
{
    return (opcode & ~(unsigned)(DATA_COMPRESSED | DATA_MORE)) == OP_STREAM_DATA;
}

static inline bool frame_is_of_stream(unsigned opcode)
{
    return (opcode >= OP_STREAM_REQUEST && opcode <= OP_STREAM_ABORT) || frame_is_data(opcode);
}

/* Of a request or reply; its spans point into the frame. False if it is malformed. */
bool frame_read_coded(const struct frame *frame, struct coded *coded);
/* A status that is no error's is read as 502. */
bool frame_read_error(const struct frame *frame, unsigned *status, struct ibid_span *why);

#endif
