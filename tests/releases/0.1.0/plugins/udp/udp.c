/* udp: a whole packet transport. It moves datagrams, and leaves loss, order, pacing and secrecy to the core.
 *
 *     - {transport: udp, address: "0.0.0.0:9009"}                         # the end that waits
 *     - {transport: udp, address: "shore.example:9009", peer: shore}      # the end that dials
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the standard way to ask for getaddrinfo */

#include <errno.h>
#include <ibid/socket.h>
#include <ibid/transport.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

struct settings {
    const char *address;
    uint64_t mtu;
};

struct udp {
    struct ibid_link *link;
    const struct settings *settings;
    int fd;
    struct ibid_watch *watch;
    char packet[IBID_MOST_MTU];
};

static void on_readable(void *context, unsigned events)
{
    struct udp *udp = context;
    struct sockaddr_storage from;
    socklen_t from_size = sizeof from;
    const ssize_t size = recvfrom(udp->fd, udp->packet, sizeof udp->packet, 0, (void *)&from, &from_size);

    (void)events;
    /* The end that dials hears only its peer, so it needs no address to answer. */
    if (size > 0)
        ibid_link_received(udp->link, ibid_span(&from, ibid_link_peer(udp->link) ? 0 : from_size),
                           ibid_span(udp->packet, (size_t)size));
}

/* A failure is one more lost packet. */
static void udp_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    const struct udp *udp = state;

    sendto(udp->fd, packet.data, packet.size, 0, to.size ? (const void *)to.data : NULL, (socklen_t)to.size);
}

/* With no `rate`, the core finds out what the path will bear. */
static void udp_describe(void *state, struct ibid_line *line)
{
    const struct udp *udp = state;

    line->mtu = udp->settings->mtu;
}

/* Returns a socket that is connected to `address` or bound to it, or -1. Looking a name up blocks. */
static int open_socket(const char *address, bool dials, struct ibid_error *error)
{
    struct ibid_span host;
    unsigned port;
    struct addrinfo *found;

    if (!ibid_address_split(address, &host, &port, error))
        return -1;
    char *name = ibid_copy(host);
    const int failure =
        getaddrinfo(name, strrchr(address, ':') + 1, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found);
    free(name);
    if (failure) {
        ibid_fail(error, "cannot look up %s: %s", address, gai_strerror(failure));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (dials ? connect : bind)(fd, found->ai_addr, found->ai_addrlen) != 0) {
        ibid_fail(error, "cannot use %s: %s", address, strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

static void *udp_open(struct ibid_link *link, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    const int fd = open_socket(settings->address, ibid_link_peer(link) != NULL, error);

    if (fd < 0)
        return NULL;
    struct udp *udp = ibid_alloc(sizeof *udp);
    udp->link = link;
    udp->settings = settings;
    udp->fd = fd;
    udp->watch = ibid_watch_new(ibid_link_loop(link), fd, on_readable, udp);
    ibid_watch_want(udp->watch, IBID_READABLE);
    return udp;
}

static void udp_close(void *state)
{
    struct udp *udp = state;

    ibid_watch_free(udp->watch);
    close(udp->fd);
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
