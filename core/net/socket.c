#include <ibid/socket.h>

#include "net/dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024 };

/* An empty queue keeps its memory this long, so that a busy socket reuses it and an idle one has none. */
#define QUEUE_LIFETIME (100 * IBID_MILLISECOND)

struct ibid_socket {
    struct ibid_loop *loop;
    const struct ibid_socket_events *events;
    void *context;
    struct dial *dial;
    struct ibid_watch *watch;
    int fd;
    int send_error; /* reported once what arrived before it has been read */

    struct ibid_buffer queue;
    size_t sent; /* from the front of `queue` */
    struct ibid_task flush;
    struct ibid_timer trim;

    bool paused;
    bool congested; /* the system took only part of the queue */
    bool ending;
    bool input_ended;
    bool failed;
};

static bool is_reading(const struct ibid_socket *socket)
{
    return !socket->paused && !socket->input_ended && !socket->failed;
}

static void update_watch(struct ibid_socket *socket)
{
    if (socket->watch)
        ibid_watch_want(socket->watch,
                        (is_reading(socket) ? IBID_READABLE : 0) | (socket->congested ? IBID_WRITABLE : 0));
}

static void forget_queue(struct ibid_socket *socket)
{
    ibid_buffer_free(&socket->queue);
    socket->sent = 0;
    socket->congested = false;
}

static void fail(struct ibid_socket *socket, const char *why)
{
    socket->failed = true;
    forget_queue(socket);
    update_watch(socket);
    socket->events->failed(socket->context, why);
}

static bool is_transient(int error)
{
    return error == EAGAIN || error == EINTR;
}

static void receive(struct ibid_socket *socket)
{
    char bytes[READ_SIZE];
    const ssize_t size = recv(socket->fd, bytes, sizeof bytes, 0);

    if (size > 0) {
        if (socket->send_error)
            ibid_task_post(&socket->flush);
        socket->events->received(socket->context, ibid_span(bytes, (size_t)size));
    } else if (socket->send_error) {
        fail(socket, strerror(socket->send_error));
    } else if (size == 0) {
        socket->input_ended = true;
        update_watch(socket);
        socket->events->ended(socket->context);
    } else if (!is_transient(errno)) {
        fail(socket, strerror(errno));
    }
}

static void send_queue(struct ibid_socket *socket)
{
    const ssize_t size =
        send(socket->fd, socket->queue.data + socket->sent, ibid_socket_queued(socket), MSG_NOSIGNAL);

    if (size < 0 && !is_transient(errno)) {
        socket->send_error = errno;
        forget_queue(socket);
        return;
    }
    socket->sent += size > 0 ? (size_t)size : 0;
    socket->congested = ibid_socket_queued(socket) > 0;
    /* Moving no more than has been sent keeps the whole cost linear. */
    if (socket->sent >= ibid_socket_queued(socket)) {
        ibid_buffer_drop(&socket->queue, socket->sent);
        socket->sent = 0;
    }
}

static void flush(void *context)
{
    struct ibid_socket *socket = context;
    const bool had_queue = ibid_socket_queued(socket) > 0;

    if (socket->fd < 0 || socket->failed)
        return;
    if (had_queue)
        send_queue(socket);
    update_watch(socket);
    if (socket->send_error) {
        /* The other end may have said why before it hung up. */
        if (is_reading(socket))
            receive(socket);
        else
            fail(socket, strerror(socket->send_error));
    } else if (!socket->congested) {
        if (socket->ending)
            shutdown(socket->fd, SHUT_WR);
        if (!ibid_timer_running(&socket->trim))
            ibid_timer_start(&socket->trim, QUEUE_LIFETIME);
        if (had_queue && socket->events->drained)
            socket->events->drained(socket->context);
    }
}

static void trim(void *context)
{
    struct ibid_socket *socket = context;

    if (ibid_socket_queued(socket) == 0)
        forget_queue(socket);
}

static void on_ready(void *context, unsigned events)
{
    struct ibid_socket *socket = context;

    if (events & IBID_WRITABLE)
        ibid_task_post(&socket->flush);
    if ((events & IBID_READABLE) && is_reading(socket))
        receive(socket);
}

static struct ibid_socket *socket_new(struct ibid_loop *loop, const struct ibid_socket_events *events,
                                      void *context)
{
    struct ibid_socket *socket = ibid_alloc(sizeof *socket);

    *socket = (struct ibid_socket){.loop = loop, .events = events, .context = context, .fd = -1};
    ibid_task_init(&socket->flush, loop, flush, socket);
    ibid_timer_init(&socket->trim, loop, trim, socket);
    return socket;
}

static void attach(struct ibid_socket *socket, int fd)
{
    /* A Unix socket refuses this, and has no need of it. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    socket->fd = fd;
    socket->watch = ibid_watch_new(socket->loop, fd, on_ready, socket);
    update_watch(socket);
}

struct ibid_socket *ibid_socket_adopt(struct ibid_loop *loop, int fd, const struct ibid_socket_events *events,
                                      void *context)
{
    struct ibid_socket *socket = socket_new(loop, events, context);

    ioctl(fd, FIONBIO, &(int){1});
    ioctl(fd, FIOCLEX);
    attach(socket, fd);
    return socket;
}

static void on_dialled(void *context, int fd, const char *why)
{
    struct ibid_socket *socket = context;

    socket->dial = NULL;
    if (fd < 0) {
        fail(socket, why);
        return;
    }
    attach(socket, fd);
    ibid_task_post(&socket->flush);
    if (socket->events->connected)
        socket->events->connected(socket->context);
}

struct ibid_socket *ibid_socket_dial(struct ibid_loop *loop, const char *address, uint64_t timeout,
                                     const struct ibid_socket_events *events, void *context)
{
    struct ibid_socket *socket = socket_new(loop, events, context);

    socket->dial = dial_start(loop, address, timeout, on_dialled, socket);
    return socket;
}

int ibid_socket_fd(const struct ibid_socket *socket)
{
    return socket->fd;
}

void ibid_socket_write(struct ibid_socket *socket, struct ibid_span bytes)
{
    if (socket->failed || socket->send_error || socket->ending)
        return;
    ibid_buffer_add(&socket->queue, bytes);
    if (!socket->congested)
        ibid_task_post(&socket->flush);
}

size_t ibid_socket_queued(const struct ibid_socket *socket)
{
    return socket->queue.size - socket->sent;
}

void ibid_socket_pause(struct ibid_socket *socket, bool paused)
{
    socket->paused = paused;
    update_watch(socket);
}

void ibid_socket_end(struct ibid_socket *socket)
{
    socket->ending = true;
    ibid_task_post(&socket->flush);
}

void ibid_socket_close(struct ibid_socket *socket)
{
    if (!socket)
        return;
    dial_cancel(socket->dial);
    ibid_task_cancel(&socket->flush);
    ibid_timer_stop(&socket->trim);
    ibid_watch_free(socket->watch);
    if (socket->fd >= 0) {
        if (ibid_socket_queued(socket))
            send_queue(socket);
        close(socket->fd);
    }
    ibid_buffer_free(&socket->queue);
    free(socket);
}
