#include "runtime/loop/workers.h"

#include "runtime/base/memory_limit.h"
#include "runtime/diagnostics/stall.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

/* Enough that a few jobs on a slow disk leave threads for the compressor. */
enum { MAX_THREADS = 16 };
/* A job that compresses can need 12 MiB, and all the jobs together should leave most of a memory limit free.
 */
enum { LIMIT_PER_THREAD = 32 << 20 };

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ibid_list waiting;
    struct ibid_list finished;
    size_t unfinished;
    bool stopping;
    int event_fd;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    size_t most_threads;
};

static void *serve(void *context)
{
    struct workers *workers = context;
    struct monitored_thread self;

    monitored_thread_add(&self, false);
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct work *work = IBID_LIST_FIRST(&workers->waiting, struct work, link);
        if (!work) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        ibid_list_remove(&work->link);
        pthread_mutex_unlock(&workers->lock);
        monitored_thread_busy(&self);
        work->run(work->context);
        monitored_thread_idle(&self);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished--;
        ibid_list_append(&workers->finished, &work->link);
        eventfd_write(workers->event_fd, 1);
    }
    pthread_mutex_unlock(&workers->lock);
    monitored_thread_remove(&self);
    return NULL;
}

/* Returns 0 or an errno. */
static int add_thread(struct workers *workers)
{
    const int failure = pthread_create(&workers->threads[workers->thread_count], NULL, serve, workers);

    workers->thread_count += !failure;
    return failure;
}

struct workers *workers_new(struct ibid_error *error)
{
    const int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (event_fd < 0) {
        ibid_fail(error, "cannot create the event loop: %s", strerror(errno));
        return NULL;
    }
    struct workers *workers = ibid_alloc(sizeof *workers);
    workers->event_fd = event_fd;
    workers->most_threads = (size_t)MIN(memory_limit() / LIMIT_PER_THREAD, MAX_THREADS);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    ibid_list_init(&workers->waiting);
    ibid_list_init(&workers->finished);

    const int failure = add_thread(workers);
    if (!failure)
        return workers;
    ibid_fail(error, "cannot start a thread: %s", strerror(failure));
    workers_free(workers);
    return NULL;
}

void workers_free(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    close(workers->event_fd);
    free(workers);
}

void workers_add(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    ibid_list_append(&workers->waiting, &work->link);
    /* If the system allows no more, the work waits for one of those that there are. */
    if (++workers->unfinished > workers->thread_count && workers->thread_count < workers->most_threads)
        add_thread(workers);
    pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
}

int workers_fd(const struct workers *workers)
{
    return workers->event_fd;
}

struct work *workers_take_finished(struct workers *workers)
{
    eventfd_t count;

    pthread_mutex_lock(&workers->lock);
    struct work *work = IBID_LIST_FIRST(&workers->finished, struct work, link);
    if (work)
        ibid_list_remove(&work->link);
    else
        eventfd_read(workers->event_fd, &count);
    pthread_mutex_unlock(&workers->lock);
    return work;
}
