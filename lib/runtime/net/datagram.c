#include <ibid/socket.h>

#include "runtime/net/lookup.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The hosts file answers well within this, so that a taken port is an error for "localhost" too. */
#define BIND_LOOKUP_TIMEOUT (250 * IBID_MILLISECOND)
#define FIRST_PAUSE (500 * IBID_MILLISECOND)
#define LONGEST_PAUSE (60 * IBID_SECOND)

struct ibid_datagram_socket {
    struct ibid_loop *loop;
    ibid_datagram_receiver *received;
    void *context;
    char *address;
    bool connects;

    int fd; /* -1 until the address can be used */
    struct ibid_watch *watch;

    struct lookup *lookup; /* NULL between attempts */
    struct ibid_timer retry;
    uint64_t pause;
    struct ibid_error logged; /* why the last attempt failed */
};

/* One at a time, so that `received` may close the socket. */
static void on_readable(void *context, unsigned events)
{
    const struct ibid_datagram_socket *datagrams = context;
    char bytes[UINT16_MAX];
    struct sockaddr_storage from;
    socklen_t from_size = sizeof from;
    const ssize_t size =
        recvfrom(datagrams->fd, bytes, sizeof bytes, 0, (struct sockaddr *)&from, &from_size);

    (void)events;
    if (size >= 0)
        datagrams->received(datagrams->context, ibid_span(&from, datagrams->connects ? 0 : from_size),
                            ibid_span(bytes, (size_t)size));
}

static void close_descriptor(struct ibid_datagram_socket *datagrams)
{
    ibid_watch_free(datagrams->watch);
    if (datagrams->fd >= 0)
        close(datagrams->fd);
}

/* Returns 0 or an errno. */
static int use_address(struct ibid_datagram_socket *datagrams, const struct addrinfo *address)
{
    const int fd = socket(address->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    if ((datagrams->connects ? connect : bind)(fd, address->ai_addr, address->ai_addrlen) != 0) {
        const int cause = errno;
        close(fd);
        return cause;
    }
    close_descriptor(datagrams);
    datagrams->fd = fd;
    datagrams->watch = ibid_watch_new(datagrams->loop, fd, on_readable, datagrams);
    ibid_watch_want(datagrams->watch, IBID_READABLE);
    return 0;
}

/* A port that is taken or forbidden is the operator's to mend. All else may pass, as a network comes up. */
static bool is_lasting(const struct ibid_datagram_socket *datagrams, int cause)
{
    return !datagrams->connects && (cause == EADDRINUSE || cause == EACCES);
}

/* Uses the first address found that works. Returns 0, or an errno with `error` set. */
static int finish_attempt(struct ibid_datagram_socket *datagrams, struct ibid_error *error)
{
    int cause = EADDRNOTAVAIL;

    for (const struct addrinfo *address = lookup_result(datagrams->lookup, error);
         address && cause && !is_lasting(datagrams, cause); address = address->ai_next) {
        cause = use_address(datagrams, address);
        ibid_fail(error, "cannot %s %s: %s", datagrams->connects ? "connect to" : "listen on",
                  datagrams->address, strerror(cause));
    }
    lookup_free(datagrams->lookup);
    datagrams->lookup = NULL;
    return cause;
}

static void retry_later(struct ibid_datagram_socket *datagrams, const struct ibid_error *why)
{
    if (strcmp(datagrams->logged.text, why->text) != 0)
        ibid_log(IBID_WARNING, "%s; will keep trying", why->text);
    datagrams->logged = *why;
    ibid_timer_start(&datagrams->retry, ibid_back_off(&datagrams->pause, FIRST_PAUSE, LONGEST_PAUSE));
}

static void on_looked_up(void *context)
{
    struct ibid_error why;

    if (finish_attempt(context, &why) != 0)
        retry_later(context, &why);
}

static void begin_attempt(void *context)
{
    struct ibid_datagram_socket *datagrams = context;

    datagrams->lookup = lookup_start(datagrams->loop, datagrams->address, on_looked_up, datagrams);
}

static struct ibid_datagram_socket *datagram_open(struct ibid_datagram_socket wanted, const char *address,
                                                  struct ibid_error *error)
{
    if (!ibid_address_split(address, &(struct ibid_span){0}, &(unsigned){0}, error))
        return NULL;
    struct ibid_datagram_socket *datagrams = ibid_alloc(sizeof *datagrams);
    *datagrams = wanted;
    datagrams->address = ibid_copy(ibid_span_of(address));
    datagrams->fd = -1;
    ibid_timer_init(&datagrams->retry, datagrams->loop, begin_attempt, datagrams);
    begin_attempt(datagrams);
    if (!lookup_wait(datagrams->lookup, datagrams->connects ? 0 : BIND_LOOKUP_TIMEOUT))
        return datagrams;

    const int cause = finish_attempt(datagrams, error);
    if (is_lasting(datagrams, cause)) {
        ibid_datagram_close(datagrams);
        return NULL;
    }
    if (cause)
        retry_later(datagrams, error);
    return datagrams;
}

struct ibid_datagram_socket *ibid_datagram_bind(struct ibid_loop *loop, const char *address,
                                                ibid_datagram_receiver *received, void *context,
                                                struct ibid_error *error)
{
    const struct ibid_datagram_socket wanted = {.loop = loop, .received = received, .context = context};

    return datagram_open(wanted, address, error);
}

struct ibid_datagram_socket *ibid_datagram_connect(struct ibid_loop *loop, const char *address,
                                                   ibid_datagram_receiver *received, void *context,
                                                   struct ibid_error *error)
{
    const struct ibid_datagram_socket wanted = {
        .loop = loop, .received = received, .context = context, .connects = true};

    return datagram_open(wanted, address, error);
}

/* A connected socket keeps the source address that it began with, which the machine may since have lost. */
static bool needs_reconnecting(const struct ibid_datagram_socket *datagrams, int cause)
{
    return datagrams->connects && (cause == ENETUNREACH || cause == EADDRNOTAVAIL || cause == EINVAL) &&
           !datagrams->lookup && !ibid_timer_running(&datagrams->retry);
}

bool ibid_datagram_send(struct ibid_datagram_socket *datagrams, struct ibid_span to, struct ibid_span bytes)
{
    const struct sockaddr *address = to.size ? (const void *)to.data : NULL;

    if (datagrams->fd < 0)
        return false;
    ssize_t sent = sendto(datagrams->fd, bytes.data, bytes.size, 0, address, (socklen_t)to.size);
    /* A refusal is of an earlier datagram, but kept this one from being sent. */
    if (sent < 0 && errno == ECONNREFUSED)
        sent = sendto(datagrams->fd, bytes.data, bytes.size, 0, address, (socklen_t)to.size);
    const int cause = errno;
    if (sent >= 0) {
        datagrams->pause = 0;
        datagrams->logged.text[0] = '\0';
    } else if (needs_reconnecting(datagrams, cause)) {
        struct ibid_error why;
        ibid_fail(&why, "cannot send to %s: %s", datagrams->address, strerror(cause));
        retry_later(datagrams, &why);
    }
    return sent >= 0;
}

void ibid_datagram_close(struct ibid_datagram_socket *datagrams)
{
    if (!datagrams)
        return;
    close_descriptor(datagrams);
    lookup_free(datagrams->lookup);
    ibid_timer_stop(&datagrams->retry);
    free(datagrams->address);
    free(datagrams);
}
