#include "link/wire/frame.h"

#include "codec/codec.h"

#define MAGIC "FNW1"

/* The low bits of a compact opcode. */
enum {
    FORM_BITS = 0x03,
    REQUEST_FIRST = 0x04,
    REPLY_PASSING = 0x04,
    REPLY_BASE_SHIFT = 3,
    REPLY_BASE_BITS = 0x07
};

bool frame_parse(struct ibid_span bytes, struct frame *frame)
{
    struct ibid_reader in = {.rest = bytes};

    frame->has_seq = !ibid_span_starts_with(bytes, MAGIC);
    frame->seq = frame->has_seq ? (uint32_t)ibid_take_big(&in, 4) : 0;
    const struct ibid_span magic = ibid_take(&in, strlen(MAGIC));
    frame->opcode = (unsigned)ibid_take_big(&in, 1);
    frame->payload = in.rest;
    return !in.overrun && ibid_span_is(magic, MAGIC);
}

static size_t begin(struct ibid_buffer *out, const uint32_t *seq, unsigned opcode)
{
    const size_t start = out->size;

    ibid_put_big(out, 0, LENGTH_SIZE);
    if (seq)
        ibid_put_big(out, *seq, 4);
    ibid_buffer_add(out, IBID_SPAN(MAGIC));
    ibid_buffer_add_byte(out, opcode);
    return start;
}

size_t frame_begin(struct ibid_buffer *out, unsigned opcode)
{
    return begin(out, NULL, opcode);
}

size_t frame_begin_reply(struct ibid_buffer *out, uint32_t seq, unsigned opcode)
{
    return begin(out, &seq, opcode);
}

void frame_end(struct ibid_buffer *out, size_t start)
{
    ibid_store_big(out->data + start, out->size - start - LENGTH_SIZE, LENGTH_SIZE);
}

static unsigned request_opcode(const struct coded *coded)
{
    switch (coded->form) {
    case FORM_NAMED:
        return OP_REQ_REPEAT;
    case FORM_RAW:
        return OP_REQ_RAW;
    case FORM_TYPED:
        return OP_REQ_FULL;
    case FORM_TYPED_DIFF:
        return OP_REQ_DIFF;
    default:
        return OP_COMPACT_REQUEST | coded->form | (coded->first ? REQUEST_FIRST : 0);
    }
}

static unsigned reply_opcode(const struct coded *coded)
{
    switch (coded->form) {
    case FORM_NAMED:
        return OP_RESP_SAME;
    case FORM_RAW:
        return OP_RESP_RAW;
    case FORM_TYPED:
    case FORM_TYPED_DIFF:
        return OP_RESP_DIFF;
    default:
        return OP_COMPACT_REPLY | coded->form | (coded->passing ? REPLY_PASSING : 0) |
               (coded_verdict(coded) == VERDICT_DIFF ? coded->base << REPLY_BASE_SHIFT : 0);
    }
}

static void write_packet(struct ibid_buffer *out, const uint32_t *seq, const struct coded *coded)
{
    const unsigned opcode = seq ? reply_opcode(coded) : request_opcode(coded);
    const size_t start = begin(out, seq, opcode);

    ibid_buffer_add(out, ibid_span(coded->id, ID_SIZE));
    if (opcode == OP_RESP_RAW) {
        ibid_put_big(out, 4 + coded->headers.size + coded->bytes.size, 4);
        ibid_put_big(out, coded->status, 2);
        ibid_put_counted(out, coded->headers, 2);
    } else if (opcode < OP_COMPACT_REQUEST && coded->form != FORM_NAMED) {
        ibid_put_big(out, coded->bytes.size, 4);
    } else if (!seq && coded_verdict(coded) == VERDICT_DIFF) {
        ibid_put_big(out, coded->base, BASE_NAME_SIZE);
    }
    ibid_buffer_add(out, coded->bytes);
    frame_end(out, start);
}

void frame_write_request(struct ibid_buffer *out, const struct coded *coded)
{
    write_packet(out, NULL, coded);
}

void frame_write_reply(struct ibid_buffer *out, uint32_t seq, const struct coded *coded)
{
    write_packet(out, &seq, coded);
}

void frame_write_miss(struct ibid_buffer *out, uint32_t seq, const uint8_t hash[ID_SIZE])
{
    const size_t start = begin(out, &seq, OP_REQ_MISS);

    ibid_buffer_add(out, ibid_span(hash, ID_SIZE));
    frame_end(out, start);
}

void frame_write_error(struct ibid_buffer *out, const uint32_t *seq, unsigned status, const char *why)
{
    const size_t start = begin(out, seq, OP_ERROR);

    ibid_put_big(out, status, 2);
    ibid_put_counted(out, ibid_span(why, strnlen(why, UINT16_MAX)), 2);
    frame_end(out, start);
}

bool frame_is_request(const struct frame *frame)
{
    return !frame->has_seq &&
           ((frame->opcode >= OP_REQ_FULL && frame->opcode <= OP_REQ_DIFF) ||
            (frame->opcode & ~(unsigned)(FORM_BITS | REQUEST_FIRST)) == OP_COMPACT_REQUEST);
}

bool frame_is_reply(const struct frame *frame)
{
    return frame->has_seq && (frame->opcode == OP_RESP_DIFF || frame->opcode == OP_RESP_SAME ||
                              frame->opcode == OP_RESP_RAW || frame->opcode >= OP_COMPACT_REPLY);
}

static void read_compact(unsigned opcode, struct ibid_reader *in, struct coded *coded)
{
    coded->form = (enum form)(opcode & FORM_BITS);
    if (opcode >= OP_COMPACT_REPLY) {
        coded->passing = opcode & REPLY_PASSING;
        coded->base = opcode >> REPLY_BASE_SHIFT & REPLY_BASE_BITS;
    } else {
        coded->first = opcode & REQUEST_FIRST;
        if (coded_verdict(coded) == VERDICT_DIFF)
            coded->base = (unsigned)ibid_take_big(in, BASE_NAME_SIZE);
    }
    coded->bytes = ibid_take_rest(in);
}

static bool read_counted(unsigned opcode, struct ibid_span bytes, struct coded *coded)
{
    struct ibid_reader in = {.rest = bytes};
    struct typed_header header;

    if (opcode == OP_RESP_RAW) {
        coded->status = (unsigned)ibid_take_big(&in, 2);
        coded->headers = ibid_take_counted(&in, 2);
    }
    coded->bytes = in.rest;
    coded->first = opcode == OP_REQ_RAW;
    coded->form = FORM_RAW;
    if (opcode == OP_RESP_RAW)
        return !in.overrun && coded->status >= 200 && coded->status <= 999 &&
               headers_are_valid(coded->headers);
    if (opcode == OP_REQ_RAW)
        return true;
    if (!typed_read_header(bytes, &header))
        return false;
    coded->form = header.is_diff ? FORM_TYPED_DIFF : FORM_TYPED;
    return true;
}

bool frame_read_coded(const struct frame *frame, struct coded *coded)
{
    struct ibid_reader in = {.rest = frame->payload};

    *coded = (struct coded){.form = FORM_NAMED};
    ibid_take_into(&in, coded->id, ID_SIZE);
    if (frame->opcode >= OP_COMPACT_REQUEST)
        read_compact(frame->opcode, &in, coded);
    else if (frame->opcode != OP_REQ_REPEAT && frame->opcode != OP_RESP_SAME &&
             !read_counted(frame->opcode, ibid_take_counted(&in, 4), coded))
        return false;
    return ibid_reader_finished(&in);
}

bool frame_read_error(const struct frame *frame, unsigned *status, struct ibid_span *why)
{
    struct ibid_reader in = {.rest = frame->payload};

    *status = (unsigned)ibid_take_big(&in, 2);
    if (*status < 400 || *status > 599)
        *status = 502;
    *why = ibid_take_counted(&in, 2);
    return ibid_reader_finished(&in);
}
