/* udp: a whole packet transport. It moves datagrams, and leaves loss, order, pacing and secrecy to the core.
 *
 *     - {transport: udp, address: "0.0.0.0:9009"}                         # the end that waits
 *     - {transport: udp, address: "shore.example:9009", peer: shore}      # the end that dials
 */
#include <ibid/socket.h>
#include <ibid/transport.h>
#include <stdlib.h>

struct settings {
    const char *address;
    uint64_t mtu;
};

struct udp {
    const struct settings *settings;
    struct ibid_datagram_socket *socket;
};

static void on_datagram(void *link, struct ibid_span from, struct ibid_span packet)
{
    ibid_link_received(link, from, packet);
}

/* A failure is one more lost packet. */
static void udp_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    const struct udp *udp = state;

    ibid_datagram_send(udp->socket, to, packet);
}

/* With no `rate`, the core finds out what the path will bear. */
static void udp_describe(void *state, struct ibid_line *line)
{
    const struct udp *udp = state;

    line->mtu = udp->settings->mtu;
}

static void *udp_open(struct ibid_link *link, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    struct ibid_loop *loop = ibid_link_loop(link);
    struct ibid_datagram_socket *socket =
        ibid_link_peer(link) ? ibid_datagram_connect(loop, settings->address, on_datagram, link, error)
                             : ibid_datagram_bind(loop, settings->address, on_datagram, link, error);

    if (!socket)
        return NULL;
    struct udp *udp = ibid_alloc(sizeof *udp);
    *udp = (struct udp){.settings = settings, .socket = socket};
    return udp;
}

static void udp_close(void *state)
{
    struct udp *udp = state;

    ibid_datagram_close(udp->socket);
    free(udp);
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, address, ADDRESS), .required = true,
     .help = "The peer's address if the link names a peer, or else the one on which to wait"},
    {IBID_OPTION(struct settings, mtu, SIZE), .fallback = "1200", .least = IBID_LEAST_MTU,
     .most = IBID_MOST_MTU, .help = "The largest datagram to send"},
    {0},
};

IBID_TRANSPORT(.name = "udp", .summary = "UDP datagrams", .options = {options, sizeof(struct settings)},
               .open = udp_open, .close = udp_close, .describe = udp_describe, .send = udp_send);
