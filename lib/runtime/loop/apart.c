#include "runtime/loop/apart.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 128 };

#define RETRY_PAUSE IBID_SECOND

struct call {
    struct work work;
    pthread_t thread;
    int report_fd;
};

struct apart {
    int reports[2]; /* a pipe, to which each thread writes its call's address as it ends */
    struct ibid_watch *watch;
    struct ibid_list waiting;
    size_t running;
    struct ibid_timer retry;
    bool is_short_of_threads;
};

static void *run(void *context)
{
    const struct call *call = context;

    call->work.run(call->work.context);
    while (write(call->report_fd, (const void *)&context, sizeof context) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static void start_waiting(void *context)
{
    struct apart *apart = context;

    IBID_LIST_EACH (call, &apart->waiting, struct call, work.link) {
        if (apart->running == MAX_THREADS)
            return;
        const int failure = pthread_create(&call->thread, NULL, run, call);
        if (failure && !apart->is_short_of_threads)
            ibid_log(IBID_WARNING, "cannot start a thread: %s; will keep trying", strerror(failure));
        apart->is_short_of_threads = failure != 0;
        if (failure) {
            ibid_timer_start(&apart->retry, RETRY_PAUSE);
            return;
        }
        ibid_list_remove(&call->work.link);
        apart->running++;
    }
}

static void on_report(void *context, unsigned events)
{
    struct apart *apart = context;
    void *reported;

    (void)events;
    if (read(apart->reports[0], (void *)&reported, sizeof reported) != sizeof reported)
        return;
    struct call *call = reported;
    pthread_join(call->thread, NULL);
    apart->running--;
    call->work.done(call->work.context);
    free(call);
    start_waiting(apart);
}

struct apart *apart_new(struct ibid_loop *loop, struct ibid_error *error)
{
    struct apart *apart = ibid_alloc(sizeof *apart);

    if (pipe2(apart->reports, O_CLOEXEC | O_NONBLOCK) != 0) {
        ibid_fail(error, "cannot create the event loop: %s", strerror(errno));
        free(apart);
        return NULL;
    }
    ibid_list_init(&apart->waiting);
    ibid_timer_init(&apart->retry, loop, start_waiting, apart);
    apart->watch = ibid_watch_new(loop, apart->reports[0], on_report, apart);
    ibid_watch_want(apart->watch, IBID_READABLE);
    return apart;
}

void apart_add(struct apart *apart, struct work work)
{
    struct call *call = ibid_alloc(sizeof *call);

    *call = (struct call){.work = work, .report_fd = apart->reports[1]};
    ibid_list_append(&apart->waiting, &call->work.link);
    start_waiting(apart);
}

bool apart_is_busy(const struct apart *apart)
{
    return apart->running || !ibid_list_empty(&apart->waiting);
}

void apart_free(struct apart *apart)
{
    ibid_timer_stop(&apart->retry);
    ibid_watch_free(apart->watch);
    IBID_LIST_EACH (call, &apart->waiting, struct call, work.link)
        free(call);
    /* A thread that is still running will write to the pipe. */
    if (!apart->running) {
        close(apart->reports[0]);
        close(apart->reports[1]);
    }
    free(apart);
}
