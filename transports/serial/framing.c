#include "framing.h"

/* HDLC's CRC, known as CRC-16/X-25. It only spares the core from noise: the core authenticates what passes.
 */
static unsigned crc_of(struct ibid_span bytes)
{
    unsigned crc = 0xffff;

    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (unsigned char)bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? (crc >> 1) ^ 0x8408 : crc >> 1;
    }
    return crc ^ 0xffff;
}

/* A run is a byte that gives its own length, and then bytes that are not zero. A zero is implied between two
 * runs, unless the first is the longest. Returns where the run begins. */
static size_t begin_run(struct ibid_buffer *line)
{
    ibid_buffer_add_byte(line, 1);
    return line->size - 1;
}

static size_t stuff(struct ibid_buffer *line, size_t run, struct ibid_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char byte = (unsigned char)bytes.data[i];
        if (byte) {
            ibid_buffer_add_byte(line, byte);
            line->data[run] = (char)(line->size - run);
        }
        if (!byte || line->size - run > FRAMING_LONGEST_RUN)
            run = begin_run(line);
    }
    return run;
}

void framing_add(struct ibid_buffer *line, struct ibid_span packet)
{
    const unsigned crc = crc_of(packet);
    const unsigned char trailer[FRAMING_CRC_SIZE] = {crc & 0xff, crc >> 8};

    ibid_buffer_add_byte(line, 0);
    const size_t run = stuff(line, begin_run(line), packet);
    stuff(line, run, ibid_span(trailer, sizeof trailer));
    ibid_buffer_add_byte(line, 0);
}

/* Works in place. Returns the new size, or 0 if the last run is cut short. */
static size_t unstuff(unsigned char *bytes, size_t size)
{
    size_t kept = 0;

    for (size_t at = 0; at < size;) {
        const size_t count = bytes[at++] - 1U;
        if (count > size - at)
            return 0;
        memmove(bytes + kept, bytes + at, count);
        kept += count;
        at += count;
        if (at < size && count < FRAMING_LONGEST_RUN)
            bytes[kept++] = 0;
    }
    return kept;
}

static bool end_frame(struct deframer *deframer, struct ibid_span *packet)
{
    unsigned char *bytes = deframer->bytes;
    const size_t size = deframer->size <= sizeof deframer->bytes ? unstuff(bytes, deframer->size) : 0;

    deframer->size = 0;
    if (size <= FRAMING_CRC_SIZE || size > FRAMING_MOST_PACKET + FRAMING_CRC_SIZE)
        return false;
    *packet = ibid_span(bytes, size - FRAMING_CRC_SIZE);
    return crc_of(*packet) == (bytes[size - 2] | (unsigned)bytes[size - 1] << 8);
}

bool deframer_next(struct deframer *deframer, struct ibid_span *input, struct ibid_span *packet)
{
    while (input->size) {
        const unsigned char byte = (unsigned char)input->data[0];
        *input = ibid_span_after(*input, 1);
        if (byte) {
            if (deframer->size < sizeof deframer->bytes)
                deframer->bytes[deframer->size] = byte;
            deframer->size++;
        } else if (end_frame(deframer, packet)) {
            return true;
        }
    }
    return false;
}
