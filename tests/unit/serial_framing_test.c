#include "../../transports/serial/framing.h"
#include "runner.h"

#include <sys/param.h>

static struct ibid_buffer line;
static struct ibid_buffer heard; /* each packet, followed by '|' */

/* Reads the line in pieces of `step` bytes, and empties it. */
static struct ibid_span hear(size_t step)
{
    struct deframer deframer = {0};

    heard.size = 0;
    for (size_t at = 0; at < line.size; at += step) {
        struct ibid_span piece = ibid_span(line.data + at, MIN(step, line.size - at));
        for (struct ibid_span packet; deframer_next(&deframer, &piece, &packet);) {
            ibid_buffer_add(&heard, packet);
            ibid_buffer_add_byte(&heard, '|');
        }
    }
    line.size = 0;
    return ibid_buffer_span(&heard);
}

/* Each byte is from `least` to `most`. Lasts until the next call. */
static struct ibid_span random_bytes(uint64_t *seed, size_t size, unsigned least, unsigned most)
{
    static unsigned char bytes[4 * FRAMING_MOST_PACKET];

    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(least + random_below(seed, most - least + 1));
    return ibid_span(bytes, size);
}

TEST(a_frame_is_cobs_with_the_x25_crc)
{
    /* 0x906e is that CRC's published check value. */
    framing_add(&line, IBID_SPAN("123456789"));
    CU_ASSERT(ibid_span_equal(ibid_buffer_span(&line), IBID_SPAN("\0\014123456789\x6e\x90\0")));
    CU_ASSERT(ibid_span_is(hear(1), "123456789|"));
}

TEST(packets_of_every_size_cross_within_the_stated_overhead)
{
    static const unsigned ranges[][2] = {{0, 0}, {0, 1}, {0, 255}, {1, 255}};
    uint64_t seed = 1;

    for (size_t size = 1; size <= FRAMING_MOST_PACKET; size++) {
        for (size_t i = 0; i < IBID_COUNT_OF(ranges); i++) {
            const struct ibid_span packet = random_bytes(&seed, size, ranges[i][0], ranges[i][1]);
            framing_add(&line, packet);
            CU_ASSERT(line.size <= size + FRAMING_OVERHEAD(size));
            CU_ASSERT_PTR_NULL(memchr(line.data + 1, 0, line.size - 2));
            const struct ibid_span got = hear(1 + random_below(&seed, 300));
            CU_ASSERT(got.size == size + 1 && memcmp(got.data, packet.data, size) == 0);
        }
    }
}

TEST(the_default_mtu_fills_a_radio_packet)
{
    uint64_t seed = 2;

    framing_add(&line, random_bytes(&seed, 247, 1, 255));
    CU_ASSERT_EQUAL(line.size, 252);
    CU_ASSERT_EQUAL(hear(64).size, 247 + 1);
}

TEST(a_packet_that_spells_an_escape_follows_a_zero)
{
    framing_add(&line, IBID_SPAN("+++"));
    CU_ASSERT_EQUAL(line.data[0], 0);
    CU_ASSERT(ibid_span_is(hear(1), "+++|"));
}

TEST(chatter_between_frames_costs_no_packet)
{
    ibid_buffer_add(&line, IBID_SPAN("radio 2.0 ready\r\n"));
    framing_add(&line, IBID_SPAN("one"));
    ibid_buffer_add(&line, IBID_SPAN("\r\nOK\r\n\0\0\xff\1\0\1\1\1\0RSSI -97"));
    framing_add(&line, IBID_SPAN("two"));
    CU_ASSERT(ibid_span_is(hear(5), "one|two|"));
}

TEST(noise_of_any_length_costs_no_packet)
{
    uint64_t seed = 3;

    for (size_t size = 0; size < (size_t)3 * FRAMING_MOST_PACKET; size += 7) {
        ibid_buffer_add(&line, random_bytes(&seed, size, size % 2, 255));
        framing_add(&line, IBID_SPAN("after"));
        CU_ASSERT(ibid_span_is(hear(100), "after|"));
    }
}

TEST(a_frame_cut_short_takes_no_other_with_it)
{
    for (size_t missing = 2; missing < 12; missing++) {
        framing_add(&line, IBID_SPAN("cut\0short"));
        line.size -= missing;
        framing_add(&line, IBID_SPAN("next"));
        CU_ASSERT(ibid_span_is(hear(3), "next|"));
    }
}

TEST(a_garbled_or_missing_byte_loses_only_its_own_frame)
{
    uint64_t seed = 4;

    for (int round = 0; round < 2000; round++) {
        framing_add(&line, IBID_SPAN("before"));
        const size_t begin = line.size + 1;
        framing_add(&line, random_bytes(&seed, 1 + random_below(&seed, 300), 0, 255));
        const size_t at = begin + random_below(&seed, line.size - 1 - begin);
        if (round % 2)
            line.data[at] = (char)(line.data[at] ^ (1 + random_below(&seed, 255)));
        else
            memmove(line.data + at, line.data + at + 1, --line.size - at);
        framing_add(&line, IBID_SPAN("after"));
        CU_ASSERT(ibid_span_is(hear(64), "before|after|"));
    }
}

TEST(empty_and_oversized_packets_are_dropped)
{
    static const size_t sizes[] = {0, FRAMING_MOST_PACKET + 1, (size_t)4 * FRAMING_MOST_PACKET};
    uint64_t seed = 5;

    for (size_t i = 0; i < IBID_COUNT_OF(sizes); i++) {
        framing_add(&line, random_bytes(&seed, sizes[i], 0, 255));
        framing_add(&line, IBID_SPAN("next"));
        CU_ASSERT(ibid_span_is(hear(512), "next|"));
    }
}
