#include "runtime/loop/dedicated_threads.h"

#include "runtime/diagnostics/crash.h"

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

struct dedicated_threads {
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
    void *signal_stack = signal_stack_new();

    call->work.run(call->work.context);
    signal_stack_free(signal_stack);
    while (write(call->report_fd, (const void *)&context, sizeof context) < 0 && errno == EINTR)
        continue;
    return NULL;
}

static void start_waiting(void *context)
{
    struct dedicated_threads *threads = context;

    IBID_LIST_EACH (call, &threads->waiting, struct call, work.link) {
        if (threads->running == MAX_THREADS)
            return;
        const int failure = pthread_create(&call->thread, NULL, run, call);
        if (failure && !threads->is_short_of_threads)
            ibid_log(IBID_WARNING, "cannot start a thread: %s; will keep trying", strerror(failure));
        threads->is_short_of_threads = failure != 0;
        if (failure) {
            ibid_timer_start(&threads->retry, RETRY_PAUSE);
            return;
        }
        ibid_list_remove(&call->work.link);
        threads->running++;
    }
}

static void on_report(void *context, unsigned events)
{
    struct dedicated_threads *threads = context;
    void *reported;

    (void)events;
    if (read(threads->reports[0], (void *)&reported, sizeof reported) != sizeof reported)
        return;
    struct call *call = reported;
    pthread_join(call->thread, NULL);
    threads->running--;
    call->work.done(call->work.context);
    free(call);
    start_waiting(threads);
}

struct dedicated_threads *dedicated_threads_new(struct ibid_loop *loop, struct ibid_error *error)
{
    struct dedicated_threads *threads = ibid_alloc(sizeof *threads);

    if (pipe2(threads->reports, O_CLOEXEC | O_NONBLOCK) != 0) {
        ibid_fail(error, "cannot create the event loop: %s", strerror(errno));
        free(threads);
        return NULL;
    }
    ibid_list_init(&threads->waiting);
    ibid_timer_init(&threads->retry, loop, start_waiting, threads);
    threads->watch = ibid_watch_new(loop, threads->reports[0], on_report, threads);
    ibid_watch_want(threads->watch, IBID_READABLE);
    return threads;
}

void dedicated_threads_add(struct dedicated_threads *threads, struct work work)
{
    struct call *call = ibid_alloc(sizeof *call);

    *call = (struct call){.work = work, .report_fd = threads->reports[1]};
    ibid_list_append(&threads->waiting, &call->work.link);
    start_waiting(threads);
}

bool dedicated_threads_are_busy(const struct dedicated_threads *threads)
{
    return threads->running || !ibid_list_empty(&threads->waiting);
}

void dedicated_threads_free(struct dedicated_threads *threads)
{
    ibid_timer_stop(&threads->retry);
    ibid_watch_free(threads->watch);
    IBID_LIST_EACH (call, &threads->waiting, struct call, work.link)
        free(call);
    /* A thread that is still running will write to the pipe. */
    if (!threads->running) {
        close(threads->reports[0]);
        close(threads->reports[1]);
    }
    free(threads);
}
