#include "runtime/loop/workers.h"

#include "runtime/base/memory_limit.h"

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
    int doorbell;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    size_t most_threads;
};

static void *serve(void *context)
{
    struct workers *workers = context;

    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct work *work = IBID_LIST_FIRST(&workers->waiting, struct work, link);
        if (!work) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        ibid_list_remove(&work->link);
        pthread_mutex_unlock(&workers->lock);
        work->run(work->context);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished--;
        ibid_list_append(&workers->finished, &work->link);
        eventfd_write(workers->doorbell, 1);
    }
    pthread_mutex_unlock(&workers->lock);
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
    const int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (doorbell < 0) {
        ibid_fail(error, "cannot create the event loop: %s", strerror(errno));
        return NULL;
    }
    struct workers *workers = ibid_alloc(sizeof *workers);
    workers->doorbell = doorbell;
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
    close(workers->doorbell);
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
    return workers->doorbell;
}

struct work *workers_take_finished(struct workers *workers)
{
    eventfd_t rings;

    pthread_mutex_lock(&workers->lock);
    struct work *work = IBID_LIST_FIRST(&workers->finished, struct work, link);
    if (work)
        ibid_list_remove(&work->link);
    else
        eventfd_read(workers->doorbell, &rings);
    pthread_mutex_unlock(&workers->lock);
    return work;
}
