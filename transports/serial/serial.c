/* A link over a serial cable, or a radio that acts like one. */
#include "device.h"
#include "framing.h"

#include <ibid/transport.h>
#include <stdlib.h>

/* A start bit, eight of data and a stop bit. A radio sends no such bits, but has framing of its own. */
enum { BITS_PER_BYTE = 10 };

/* The packets' time that a handshake can take, or a packet that is lost a few times over. */
enum { PACKETS_OF_SILENCE = 24 };

enum duplex { DUPLEX_FULL, DUPLEX_HALF };

struct settings {
    const char *device;
    uint64_t baud;
    uint64_t air_rate;
    uint64_t mtu;
    unsigned duplex;
    uint64_t turnaround;
    bool rtscts;
};

struct serial {
    struct ibid_link *link;
    const struct settings *settings;
    struct device *device;
    struct deframer deframer;
    struct ibid_buffer frame;
};

static void on_received(void *context, struct ibid_span bytes)
{
    struct serial *serial = context;

    for (struct ibid_span packet; deframer_next(&serial->deframer, &bytes, &packet);)
        ibid_link_received(serial->link, IBID_SPAN(""), packet);
}

static void serial_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    struct serial *serial = state;

    (void)to;
    serial->frame.size = 0;
    framing_add(&serial->frame, packet);
    device_write(serial->device, ibid_buffer_span(&serial->frame));
}

static void describe(const struct settings *settings, struct ibid_line *line)
{
    const bool air_is_slower = settings->air_rate && settings->air_rate < settings->baud;

    line->mtu = settings->mtu;
    line->overhead = FRAMING_OVERHEAD(settings->mtu);
    line->rate = (air_is_slower ? settings->air_rate : settings->baud) / BITS_PER_BYTE;
    line->half_duplex = settings->duplex == DUPLEX_HALF;
    line->turnaround = line->half_duplex ? settings->turnaround : 0;
}

static void serial_describe(void *state, struct ibid_line *line)
{
    const struct serial *serial = state;

    describe(serial->settings, line);
}

static uint64_t serial_longest_silence(const void *settings)
{
    struct ibid_line line;

    describe(settings, &line);
    const uint64_t one_packet = (line.mtu + line.overhead) * IBID_SECOND / line.rate + line.turnaround;
    return PACKETS_OF_SILENCE * one_packet / IBID_SECOND * IBID_SECOND;
}

static void *serial_open(struct ibid_link *link, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    const struct tty_setup setup = {settings->device, settings->baud, settings->rtscts};
    struct serial *serial = ibid_alloc(sizeof *serial);

    (void)error;
    serial->link = link;
    serial->settings = settings;
    serial->device = device_new(ibid_link_loop(link), &setup, on_received, serial);
    return serial;
}

static void serial_close(void *state)
{
    struct serial *serial = state;

    device_free(serial->device);
    ibid_buffer_free(&serial->frame);
    free(serial);
}

/* Either end may be the one that restarts, so both dial, and the config must name the peer at both. */
static bool serial_dials(const void *settings)
{
    (void)settings;
    return true;
}

static bool check_settings(const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;

    return tty_check_baud(settings->baud, error);
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, device, PATH), .required = true,
     .help = "The serial device; for a USB adapter, its name in /dev/serial/by-id"},
    {IBID_OPTION(struct settings, baud, NUMBER), .fallback = "9600",
     .help = "Bits a second between this machine and the device"},
    {IBID_OPTION(struct settings, air_rate, NUMBER), .least = 100,
     .help = "Bits a second that the radio carries, if that is less than the baud"},
    {IBID_OPTION(struct settings, mtu, SIZE), .fallback = "247", .least = IBID_LEAST_MTU,
     .most = FRAMING_MOST_PACKET, .help = "The largest packet to send; framing makes 247 bytes into 252"},
    {IBID_OPTION(struct settings, duplex, CHOICE), .choices = "full|half", .fallback = "full",
     .help = "half if the ends must take turns to send"},
    {IBID_OPTION(struct settings, turnaround, DURATION), .fallback = "50ms", .most = 10 * IBID_SECOND,
     .help = "With half duplex, how long the radio takes to change from receiving to sending"},
    {IBID_OPTION(struct settings, rtscts, BOOL), .fallback = "false", .help = "Use RTS/CTS flow control"},
    {0},
};

IBID_TRANSPORT(.name = "serial", .summary = "A serial cable or radio",
               .options = {options, sizeof(struct settings), check_settings}, .is_slow = true,
               .dials = serial_dials, .open = serial_open, .close = serial_close, .describe = serial_describe,
               .send = serial_send, .longest_silence = serial_longest_silence);
