/* The packet layer of a link that dials and answers. The first byte picks the line. Besides core_node.h's
 * letters, 'p' is a packet from the other end, and a digit is one from a stranger with that address. */
#include "core_node.h"

#include <ctype.h>

static const struct ibid_line lines[] = {
    {.mtu = 1200},
    {.mtu = 246, .overhead = 6, .rate = 960},
    {.mtu = 246, .overhead = 6, .rate = 960, .half_duplex = true, .turnaround = 20 * IBID_MILLISECOND},
    {.mtu = IBID_LEAST_MTU},
};

static struct radio {
    struct ibid_link *link;
    struct ibid_line line;
} radio;

static void *radio_open(struct ibid_link *link, const void *settings, struct ibid_error *error)
{
    (void)settings;
    (void)error;
    radio.link = link;
    return &radio;
}

static void radio_close(void *state)
{
    (void)state;
}

static void radio_describe(void *state, struct ibid_line *line)
{
    (void)state;
    *line = radio.line;
}

static void radio_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    (void)state;
    REQUIRE(to.size <= 1 && packet.size > 0 && packet.size <= radio.line.mtu);
}

static void act(unsigned letter, struct ibid_span packet)
{
    const char address = (char)letter;

    if (letter == 'p' || isdigit((int)letter))
        ibid_link_received(radio.link, ibid_span(&address, letter != 'p'), packet);
}

FUZZ_TARGET(packets)
{
    static const struct ibid_transport transport = {
        .stamp = {IBID_ABI, IBID_KIND_TRANSPORT, sizeof transport},
        .name = "radio",
        .open = radio_open,
        .close = radio_close,
        .describe = radio_describe,
        .send = radio_send};
    static struct config *config;

    if (!config)
        config = node_config(&transport, "peer: shore");
    radio.line = lines[fuzz_byte(&input) % IBID_COUNT_OF(lines)];
    return node_play(config, input, act);
}
