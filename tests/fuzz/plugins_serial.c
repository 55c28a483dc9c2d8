/* The pieces are by turns noise on the line and a packet, which must cross whatever came before it. */
#include "fuzz.h"

#include "../../transports/serial/framing.h"

/* The last packet that the bytes complete, if any. */
static struct ibid_span hear(struct deframer *deframer, struct ibid_span bytes)
{
    struct ibid_span last = {0};

    for (struct ibid_span packet; deframer_next(deframer, &bytes, &packet);) {
        REQUIRE(packet.size > 0 && packet.size <= FRAMING_MOST_PACKET);
        last = fuzz_copy(packet);
    }
    return last;
}

FUZZ_TARGET(serial)
{
    struct deframer deframer = {0};
    struct ibid_buffer line = {0};
    bool crossed = false;

    for (struct ibid_span noise, packet; fuzz_piece(&input, &noise); line.size = 0) {
        hear(&deframer, noise);
        fuzz_piece(&input, &packet);
        framing_add(&line, packet);
        REQUIRE(line.size <= packet.size + FRAMING_OVERHEAD(packet.size));
        const struct ibid_span heard = hear(&deframer, ibid_buffer_span(&line));
        crossed = packet.size > 0 && packet.size <= FRAMING_MOST_PACKET;
        REQUIRE(!crossed || ibid_span_equal(heard, packet));
    }
    ibid_buffer_free(&line);
    return crossed;
}
