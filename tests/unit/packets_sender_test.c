/* How much the packet layer keeps in flight, and in packets of what size. */
#include "packets/receiver.h"
#include "packets/sender.h"
#include "runner.h"

#include <stdlib.h>

enum { MIB = 1 << 20 };

/* Returns how many segments are sent in one go, once a second's round trips have opened the window. */
static size_t largest_burst(struct ibid_line line)
{
    char *zeros = ibid_alloc(line.mtu);
    struct sender sender;
    size_t burst = 0;

    sender_init(&sender, &line);
    for (uint64_t now = 0; now < 16 * IBID_SECOND; now += IBID_SECOND) {
        CU_ASSERT(sender_acknowledge(&sender, &(struct flow){.awaited = sender.next_number}, now));
        for (burst = 0;; burst++) {
            sender_add(&sender, ibid_span(zeros, line.mtu - SEGMENT_OVERHEAD));
            struct segment *segment = sender_next(&sender);
            if (!segment)
                break;
            sender_note_sent(&sender, segment, now);
        }
    }
    sender_destroy(&sender);
    free(zeros);
    return burst;
}

TEST(past_256_segments_or_4_mib_in_flight_more_wait)
{
    static const uint64_t rates[] = {0, 100 * MIB};

    for (size_t i = 0; i < IBID_COUNT_OF(rates); i++) {
        CU_ASSERT(largest_burst((struct ibid_line){.mtu = 1000, .rate = rates[i]}) == 256);
        CU_ASSERT(largest_burst(
                      (struct ibid_line){.mtu = SEGMENT_OVERHEAD + 4 * MIB / 128, .rate = rates[i]}) == 128);
    }
}

TEST(a_receiver_keeps_nothing_beyond_256_segments)
{
    struct ibid_buffer stream = {0};
    struct receiver receiver;

    receiver_init(&receiver, &(struct ibid_line){.mtu = 1000});
    for (uint64_t number = 257; number-- > 0;)
        receiver_take(&receiver, &(struct flow){.number = number, .data = IBID_SPAN("x")}, 0, &stream);
    CU_ASSERT(stream.size == 256);
    receiver_destroy(&receiver);
    ibid_buffer_free(&stream);
}

static void describe(void *state, struct ibid_line *line)
{
    line->mtu = *(const size_t *)state;
}

static size_t mtu_for(size_t described)
{
    return line_described(&(struct ibid_transport){.describe = describe}, &described).mtu;
}

TEST(an_mtu_is_brought_within_48_and_65000)
{
    CU_ASSERT(mtu_for(47) == 48 && mtu_for(48) == 48);
    CU_ASSERT(mtu_for(65000) == 65000 && mtu_for(65001) == 65000);
}
