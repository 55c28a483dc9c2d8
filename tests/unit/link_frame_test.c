/* The frames of exchanges, byte for byte. Those of the handshake and keepalive are in tests/sim/wire_test.c.
 */

#include "link/wire/fragments.h"
#include "runner.h"

#define ASSERT_BYTES(span, literal) CU_ASSERT(ibid_span_equal(span, IBID_SPAN(literal)))

#define ID "ghijklmnopqrstuv"
#define SEQ "\1\2\3\4"
#define WHOLE_PACKET "\5\0\0\0\0\0\0\0"
#define DIFF_PACKET "\5\2\0\0\0\0\0\0"
enum { SEQ_NUMBER = 0x01020304 };

static bool read_coded(struct ibid_span bytes, struct coded *coded)
{
    struct frame frame;

    return frame_parse(bytes, &frame) && (frame_is_request(&frame) || frame_is_reply(&frame)) &&
           frame_read_coded(&frame, coded);
}

static bool coded_equal(const struct coded *a, const struct coded *b)
{
    return a->form == b->form && memcmp(a->id, b->id, ID_SIZE) == 0 && a->base == b->base &&
           a->first == b->first && a->passing == b->passing && a->status == b->status &&
           ibid_span_equal(a->headers, b->headers) && ibid_span_equal(a->bytes, b->bytes);
}

/* Whether the packet is written as `wire`, and read back from it. */
static bool travels_as(struct coded coded, bool is_reply, struct ibid_span wire)
{
    struct ibid_buffer out = {0};
    struct coded read;

    memcpy(coded.id, ID, sizeof coded.id);
    if (is_reply)
        frame_write_reply(&out, SEQ_NUMBER, &coded);
    else
        frame_write_request(&out, &coded);
    const bool written = ibid_span_equal(ibid_buffer_span(&out), wire);
    ibid_buffer_free(&out);
    return written && read_coded(ibid_span_after(wire, LENGTH_SIZE), &read) && coded_equal(&coded, &read);
}

#define ASSERT_REQUEST(wire, ...) CU_ASSERT(travels_as((struct coded){__VA_ARGS__}, false, IBID_SPAN(wire)))
#define ASSERT_REPLY(wire, ...) CU_ASSERT(travels_as((struct coded){__VA_ARGS__}, true, IBID_SPAN(wire)))

TEST(requests_are_the_specifications)
{
    ASSERT_REQUEST("\0\0\0\x21"
                   "FNW1\x01" ID "\0\0\0\x08" WHOLE_PACKET,
                   .form = FORM_TYPED, .bytes = IBID_SPAN(WHOLE_PACKET));
    ASSERT_REQUEST("\0\0\0\x15"
                   "FNW1\x02" ID,
                   .form = FORM_NAMED);
    ASSERT_REQUEST("\0\0\0\x1c"
                   "FNW1\x03" ID "\0\0\0\3GET",
                   .form = FORM_RAW, .first = true, .bytes = IBID_SPAN("GET"));
    ASSERT_REQUEST("\0\0\0\x21"
                   "FNW1\x04" ID "\0\0\0\x08" DIFF_PACKET,
                   .form = FORM_TYPED_DIFF, .bytes = IBID_SPAN(DIFF_PACKET));
}

TEST(replies_are_the_specifications)
{
    ASSERT_REPLY("\0\0\0\x25" SEQ "FNW1\x11" ID "\0\0\0\x08" DIFF_PACKET, .form = FORM_TYPED_DIFF,
                 .bytes = IBID_SPAN(DIFF_PACKET));
    ASSERT_REPLY("\0\0\0\x19" SEQ "FNW1\x13" ID, .form = FORM_NAMED);
    ASSERT_REPLY("\0\0\0\x29" SEQ "FNW1\x14" ID "\0\0\0\x0c\x01\x94\0\6A: b\r\nno", .form = FORM_RAW,
                 .status = 404, .headers = IBID_SPAN("A: b\r\n"), .bytes = IBID_SPAN("no"));
}

TEST(a_compact_opcode_describes_its_packet)
{
    ASSERT_REQUEST("\0\0\0\x16"
                   "FNW1\x85" ID "z",
                   .form = FORM_ZSTD, .first = true, .bytes = IBID_SPAN("z"));
    ASSERT_REQUEST("\0\0\0\x18"
                   "FNW1\x82" ID "\xab\xcdz",
                   .form = FORM_ZSTD_DIFF, .base = 0xabcd, .bytes = IBID_SPAN("z"));
    ASSERT_REPLY("\0\0\0\x1a" SEQ "FNW1\xc0" ID "z", .form = FORM_PLAIN, .bytes = IBID_SPAN("z"));
    ASSERT_REPLY("\0\0\0\x1a" SEQ "FNW1\xee" ID "z", .form = FORM_ZSTD_DIFF, .base = 5, .passing = true,
                 .bytes = IBID_SPAN("z"));
}

TEST(misses_and_errors_are_the_specifications)
{
    struct ibid_buffer out = {0};
    struct frame frame;
    struct ibid_span why = {0};
    unsigned status;

    frame_write_miss(&out, SEQ_NUMBER, (const uint8_t *)ID);
    ASSERT_BYTES(ibid_buffer_span(&out), "\0\0\0\x19" SEQ "FNW1\x21" ID);
    out.size = 0;
    frame_write_error(&out, NULL, 403, "no");
    ASSERT_BYTES(ibid_buffer_span(&out), "\0\0\0\x0b"
                                         "FNW1\x30\x01\x93\0\2no");
    out.size = 0;
    frame_write_error(&out, &(uint32_t){SEQ_NUMBER}, 502, "no");
    ASSERT_BYTES(ibid_buffer_span(&out), "\0\0\0\x0f" SEQ "FNW1\x30\x01\xf6\0\2no");

    CU_ASSERT(frame_parse(ibid_span_after(ibid_buffer_span(&out), LENGTH_SIZE), &frame));
    CU_ASSERT(frame.has_seq && frame.seq == SEQ_NUMBER && frame_read_error(&frame, &status, &why) &&
              status == 502);
    ASSERT_BYTES(why, "no");
    ibid_buffer_free(&out);
}

TEST(a_malformed_frame_is_refused)
{
    const struct ibid_span whole = IBID_SPAN(SEQ "FNW1\x14" ID "\0\0\0\x0c\x01\x94\0\6A: b\r\nno");
    const struct ibid_span frames[] = {
        IBID_SPAN("FNW2\x02" ID),
        IBID_SPAN("FNW1\x00" ID),
        IBID_SPAN("FNW1\x02" ID "z"),
        IBID_SPAN("FNW1\x13" ID),
        IBID_SPAN(SEQ "FNW1\x02" ID),
        IBID_SPAN("FNW1\x01" ID "\0\0\0\x08\4\0\0\0\0\0\0\0"),
        IBID_SPAN(SEQ "FNW1\x14" ID "\0\0\0\4\0\x63\0\0"),
        IBID_SPAN(SEQ "FNW1\x14" ID "\0\0\0\6\0\xc8\0\2\r\n"),
    };
    struct coded coded;

    for (size_t i = 0; i < IBID_COUNT_OF(frames); i++)
        CU_ASSERT(!read_coded(frames[i], &coded));
    for (size_t size = 0; size <= whole.size; size++)
        CU_ASSERT(read_coded(ibid_span(whole.data, size), &coded) == (size == whole.size));
}

TEST(fragments_of_two_frames_may_alternate)
{
    struct reassembly reassembly = {0};
    struct ibid_buffer out = {0}, whole = {0};

    fragment_write(&out, 3, IBID_SPAN("z"), true);
    ASSERT_BYTES(ibid_buffer_span(&out), "\0\0\0\7FNW1\x72\x83z");
    CU_ASSERT(reassembly_add(&reassembly, IBID_SPAN("\x03xy"), &whole));
    CU_ASSERT(reassembly_add(&reassembly, IBID_SPAN("\x0fother"), &whole) && whole.size == 0);
    CU_ASSERT(!reassembly_add(&reassembly, IBID_SPAN("\x10no such slot"), &whole));
    CU_ASSERT(!reassembly_add(&reassembly, IBID_SPAN("\x03"), &whole));
    CU_ASSERT(reassembly_add(&reassembly, IBID_SPAN("\x83z"), &whole));
    ASSERT_BYTES(ibid_buffer_span(&whole), "xyz");
    reassembly_free(&reassembly);
    ibid_buffer_free(&whole);
    ibid_buffer_free(&out);
}
