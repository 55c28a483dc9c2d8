/* Packets on a line of bytes. A frame is a zero, the packet and its CRC-16 with their zeros stuffed out
 * (COBS), and another zero.
 *
 * The first zero cuts off whatever noise or chatter came before, so that costs no packet. It is also what a
 * modem hears first after every silence, so no packet can be taken for its "+++" escape. */
#ifndef SERIAL_FRAMING_H
#define SERIAL_FRAMING_H

#include <ibid/buffer.h>

enum {
    FRAMING_MOST_PACKET = 1024,
    FRAMING_CRC_SIZE = 2,
    FRAMING_LONGEST_RUN = 254, /* of bytes without a zero, that one byte of stuffing covers */
};

/* The most that framing adds to a packet of `size` bytes. */
#define FRAMING_OVERHEAD(size) (2 + FRAMING_CRC_SIZE + 1 + ((size) + FRAMING_CRC_SIZE) / FRAMING_LONGEST_RUN)

/* Appends the frame of a packet. */
void framing_add(struct ibid_buffer *line, struct ibid_span packet);

/* What has come since the last zero. A zeroed one is ready. */
struct deframer {
    size_t size; /* goes on counting past the end of `bytes` */
    unsigned char bytes[FRAMING_MOST_PACKET + FRAMING_OVERHEAD(FRAMING_MOST_PACKET)];
};

/* Consumes `input` up to the end of the next sound frame whose packet has 1 to FRAMING_MOST_PACKET bytes.
 * `packet` lasts until the next call. Returns false once `input` is used up. */
bool deframer_next(struct deframer *deframer, struct ibid_span *input, struct ibid_span *packet);

#endif
