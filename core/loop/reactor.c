#include "loop/reactor.h"

#include "loop/workers.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdlib.h>

struct reactor {
    struct ibid_loop loop;
    struct event_base *base;
    struct event alarm;
    uint64_t alarm_due;
    bool clock_is_stale;
    struct workers *workers;
    struct ibid_watch *finished_work;
};

struct ibid_watch {
    struct reactor *reactor;
    struct event event;
    int fd;
    unsigned wanted;
    void (*ready)(void *, unsigned);
    void *context;
};

static struct reactor *reactor_of(struct ibid_loop *loop)
{
    return IBID_OWNER(loop, struct reactor, loop);
}

static uint64_t monotonic_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * IBID_SECOND + (uint64_t)now.tv_nsec;
}

/* The clock is read once a turn, by the first thing to happen after the sleep. */
static void wake(struct reactor *reactor)
{
    if (reactor->clock_is_stale)
        reactor->loop.now = monotonic_now();
    reactor->clock_is_stale = false;
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct ibid_watch *watch = context;

    (void)fd;
    wake(watch->reactor);
    watch->ready(watch->context,
                 (what & EV_READ ? IBID_READABLE : 0) | (what & EV_WRITE ? IBID_WRITABLE : 0));
}

struct ibid_watch *ibid_watch_new(struct ibid_loop *loop, int fd, void (*ready)(void *, unsigned),
                                  void *context)
{
    struct ibid_watch *watch = ibid_alloc(sizeof *watch);

    *watch = (struct ibid_watch){.reactor = reactor_of(loop), .fd = fd, .ready = ready, .context = context};
    return watch;
}

static void arm(struct ibid_watch *watch, int what)
{
    event_assign(&watch->event, watch->reactor->base, watch->fd, (short)(what | EV_PERSIST), on_event, watch);
    if (event_add(&watch->event, NULL) != 0)
        ibid_log(IBID_ERROR, "cannot watch descriptor %d", watch->fd);
}

void ibid_watch_want(struct ibid_watch *watch, unsigned events)
{
    if (events == watch->wanted)
        return;
    if (watch->wanted)
        event_del(&watch->event);
    watch->wanted = events;
    if (events)
        arm(watch, (events & IBID_READABLE ? EV_READ : 0) | (events & IBID_WRITABLE ? EV_WRITE : 0));
}

void ibid_watch_free(struct ibid_watch *watch)
{
    if (watch)
        ibid_watch_want(watch, 0);
    free(watch);
}

struct ibid_watch *reactor_watch_signal(struct ibid_loop *loop, int signal, void (*handle)(void *, unsigned),
                                        void *context)
{
    struct ibid_watch *watch = ibid_watch_new(loop, signal, handle, context);

    watch->wanted = IBID_READABLE;
    arm(watch, EV_SIGNAL);
    return watch;
}

static void on_alarm(evutil_socket_t fd, short what, void *context)
{
    struct reactor *reactor = context;

    (void)fd;
    (void)what;
    reactor->alarm_due = NEVER;
}

/* An alarm that rings early costs one idle turn, so it is only ever moved closer. */
static void set_alarm(struct reactor *reactor)
{
    const uint64_t due = loop_deadline(&reactor->loop);

    if (due >= reactor->alarm_due)
        return;
    const uint64_t now = monotonic_now();
    const uint64_t microseconds = due > now ? (due - now + 999) / 1000 : 0;
    const struct timeval delay = {(time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000)};
    reactor->alarm_due = due;
    event_add(&reactor->alarm, &delay);
}

void reactor_turn(struct ibid_loop *loop)
{
    struct reactor *reactor = reactor_of(loop);

    reactor->clock_is_stale = true;
    if (ibid_list_empty(&loop->tasks)) {
        set_alarm(reactor);
        event_base_loop(reactor->base, EVLOOP_ONCE);
    }
    wake(reactor);
    loop_settle(loop);
}

static void start_work(struct ibid_loop *loop, struct work *work)
{
    workers_add(reactor_of(loop)->workers, work);
}

static void on_finished_work(void *context, unsigned events)
{
    struct reactor *reactor = context;

    (void)events;
    for (struct work *work; (work = workers_take_finished(reactor->workers));)
        loop_finish_work(&reactor->loop, work);
}

static time_t system_date(const struct ibid_loop *loop)
{
    (void)loop;
    return time(NULL);
}

struct ibid_loop *reactor_new(struct ibid_error *error)
{
    static const struct loop_driver driver = {.start_work = start_work, .date = system_date};
    struct workers *workers = workers_new(error);

    if (!workers)
        return NULL;
    struct event_base *base = event_base_new();
    if (!base) {
        workers_free(workers);
        ibid_fail(error, "cannot create the event loop");
        return NULL;
    }
    struct reactor *reactor = ibid_alloc(sizeof *reactor);
    *reactor = (struct reactor){.base = base, .alarm_due = NEVER, .workers = workers};
    loop_init(&reactor->loop, &driver, monotonic_now());
    reactor->loop.random = reactor->loop.now;
    event_assign(&reactor->alarm, base, -1, 0, on_alarm, reactor);
    reactor->finished_work = ibid_watch_new(&reactor->loop, workers_fd(workers), on_finished_work, reactor);
    ibid_watch_want(reactor->finished_work, IBID_READABLE);
    return &reactor->loop;
}

void reactor_free(struct ibid_loop *loop)
{
    struct reactor *reactor = reactor_of(loop);

    for (loop_settle(loop); loop->unfinished_work;)
        reactor_turn(loop);
    ibid_watch_free(reactor->finished_work);
    workers_free(reactor->workers);
    event_del(&reactor->alarm);
    event_base_free(reactor->base);
    loop_destroy(loop);
    free(reactor);
}
