#include <ibid/socket.h>

#include "net/address.h"
#include "net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ACCEPTS_PER_TURN = 64 };

/* With no descriptor to spare, callers wait in the system's backlog for this long between tries. */
#define REST (100 * IBID_MILLISECOND)
#define WARNING_INTERVAL (60 * IBID_SECOND)

/* One listening descriptor. */
struct door {
    struct ibid_listener *listener;
    struct ibid_list link;
    int fd;
    struct ibid_watch *watch;
    struct ibid_timer rest;

    struct ibid_list in_process;
    const void *owner;
    bool offered;
    bool waiting;                    /* for listeners_hold_new to end */
    struct sockaddr_storage address; /* zero if it was adopted */
};

/* Like ports, these belong to the whole process. */
static struct ibid_list all_doors = {&all_doors, &all_doors};
static const void *present_owner;
static bool newcomers_wait;

struct ibid_listener {
    struct ibid_loop *loop;
    ibid_acceptor *accepted;
    void *context;
    struct ibid_list doors;
    uint64_t next_warning;
    bool accepting; /* `accepted` may be on the stack */
    bool closed;
};

static void open_door(void *context)
{
    struct door *door = context;

    ibid_watch_want(door->watch, IBID_READABLE);
}

static void rest(struct door *door, int cause)
{
    struct ibid_listener *listener = door->listener;
    const uint64_t now = ibid_loop_now(listener->loop);

    if (now >= listener->next_warning) {
        ibid_log(IBID_WARNING, "cannot accept connections for now: %s", strerror(cause));
        listener->next_warning = now + WARNING_INTERVAL;
    }
    ibid_watch_want(door->watch, 0);
    ibid_timer_start(&door->rest, REST);
}

static bool accept_one(struct door *door)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *remote = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    const int fd = accept4(door->fd, remote, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0) {
        const struct address_text described = address_describe(remote, size);
        door->listener->accepted(door->listener->context, fd, described.text);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        rest(door, errno);
    }
    return fd >= 0;
}

static void on_ready(void *context, unsigned events)
{
    struct door *door = context;
    struct ibid_listener *listener = door->listener;

    (void)events;
    listener->accepting = true;
    for (unsigned count = 0; count < ACCEPTS_PER_TURN && !listener->closed && accept_one(door);)
        count++;
    listener->accepting = false;
    if (listener->closed)
        free(listener);
}

static struct ibid_listener *listener_new(struct ibid_loop *loop, ibid_acceptor *accepted, void *context)
{
    struct ibid_listener *listener = ibid_alloc(sizeof *listener);

    *listener = (struct ibid_listener){.loop = loop, .accepted = accepted, .context = context};
    ibid_list_init(&listener->doors);
    return listener;
}

static struct door *add_door(struct ibid_listener *listener, int fd)
{
    struct door *door = ibid_alloc(sizeof *door);

    *door = (struct door){.listener = listener, .fd = fd, .owner = present_owner};
    door->watch = ibid_watch_new(listener->loop, fd, on_ready, door);
    ibid_timer_init(&door->rest, listener->loop, open_door, door);
    ibid_list_append(&listener->doors, &door->link);
    ibid_list_append(&all_doors, &door->in_process);
    door->waiting = present_owner && newcomers_wait;
    if (!door->waiting)
        open_door(door);
    return door;
}

static void remove_door(struct door *door)
{
    ibid_list_remove(&door->link);
    ibid_list_remove(&door->in_process);
    ibid_timer_stop(&door->rest);
    ibid_watch_free(door->watch);
    close(door->fd);
    free(door);
}

void listeners_assign(const void *owner)
{
    present_owner = owner;
}

void listeners_hold_new(bool held)
{
    newcomers_wait = held;
    IBID_LIST_EACH (door, &all_doors, struct door, in_process) {
        if (door->waiting && !held) {
            door->waiting = false;
            open_door(door);
        }
    }
}

void listeners_offer(const void *owner, bool offered)
{
    IBID_LIST_EACH (door, &all_doors, struct door, in_process)
        if (door->owner == owner)
            door->offered = offered;
}

void listeners_shut(const void *owner)
{
    IBID_LIST_EACH (door, &all_doors, struct door, in_process)
        if (door->owner == owner)
            remove_door(door);
}

static struct door *offered_at(const struct addrinfo *address)
{
    IBID_LIST_EACH (door, &all_doors, struct door, in_process)
        if (door->offered && memcmp(&door->address, address->ai_addr, address->ai_addrlen) == 0)
            return door;
    return NULL;
}

static void share_ports(int fd, int shared)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shared, sizeof shared);
    IBID_LIST_EACH (door, &all_doors, struct door, in_process)
        if (door->offered)
            setsockopt(door->fd, SOL_SOCKET, SO_REUSEPORT, &shared, sizeof shared);
}

static int bind_and_listen(int fd, const struct addrinfo *address)
{
    return bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 ? 0 : errno;
}

/* What is in the way may only be an offered address that overlaps, as 0.0.0.0 does 127.0.0.1. */
static int bind_beside_offered(int fd, const struct addrinfo *address)
{
    share_ports(fd, true);
    const int cause = bind_and_listen(fd, address);
    share_ports(fd, false);
    return cause;
}

static bool offers_port_of(const struct addrinfo *address)
{
    /* The port has the same place in both families. */
    IBID_LIST_EACH (door, &all_doors, struct door, in_process)
        if (door->offered && ((const struct sockaddr_in *)&door->address)->sin_port ==
                                 ((const struct sockaddr_in *)address->ai_addr)->sin_port)
            return true;
    return false;
}

/* Returns 0 or an errno. */
static int listen_on(struct ibid_listener *listener, const struct addrinfo *address)
{
    struct door *offered = offered_at(address);
    const int fd = offered ? fcntl(offered->fd, F_DUPFD_CLOEXEC, 0)
                           : socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    const int cause = offered                   ? 0
                      : offers_port_of(address) ? bind_beside_offered(fd, address)
                                                : bind_and_listen(fd, address);
    if (cause) {
        close(fd);
        return cause;
    }
    if (offered)
        offered->offered = false;
    memcpy(&add_door(listener, fd)->address, address->ai_addr, address->ai_addrlen);
    return 0;
}

static bool came_earlier(const struct addrinfo *first, const struct addrinfo *address)
{
    for (; first != address; first = first->ai_next)
        if (ibid_span_equal(ibid_span(first->ai_addr, first->ai_addrlen),
                            ibid_span(address->ai_addr, address->ai_addrlen)))
            return true;
    return false;
}

/* A name may have addresses that this machine lacks, as "localhost" has where IPv6 is off. */
static int listen_on_all(struct ibid_listener *listener, const struct addrinfo *addresses)
{
    int cause = 0;

    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        if (came_earlier(addresses, address))
            continue;
        cause = listen_on(listener, address);
        if (cause && cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT)
            return cause;
    }
    return ibid_list_empty(&listener->doors) ? cause : 0;
}

struct ibid_listener *ibid_listen(struct ibid_loop *loop, const char *address, ibid_acceptor *accepted,
                                  void *context, struct ibid_error *error)
{
    struct addrinfo *addresses = address_resolve(address, 0, error);

    if (!addresses)
        return NULL;
    struct ibid_listener *listener = listener_new(loop, accepted, context);
    const int cause = listen_on_all(listener, addresses);
    freeaddrinfo(addresses);
    if (!cause)
        return listener;
    ibid_listener_close(listener);
    ibid_fail(error, "cannot listen on %s: %s", address, strerror(cause));
    return NULL;
}

struct ibid_listener *listener_adopt(struct ibid_loop *loop, int fd, ibid_acceptor *accepted, void *context)
{
    struct ibid_listener *listener = listener_new(loop, accepted, context);

    ioctl(fd, FIONBIO, &(int){1});
    ioctl(fd, FIOCLEX);
    add_door(listener, fd);
    return listener;
}

void ibid_listener_close(struct ibid_listener *listener)
{
    if (!listener)
        return;
    IBID_LIST_EACH (door, &listener->doors, struct door, link)
        remove_door(door);
    listener->closed = true;
    if (!listener->accepting)
        free(listener);
}
