#include "runner.h"
#include "runtime/loop/reactor.h"

#include <semaphore.h>
#include <sys/stat.h>

enum { MOST_THREADS = 16, PATIENCE_SECONDS = 30 };

/* Each job keeps its thread until it is let go. */
struct jobs {
    sem_t begun, let_go;
    unsigned done;
};

static void hold_thread(void *context)
{
    struct jobs *jobs = context;

    sem_post(&jobs->begun);
    sem_wait(&jobs->let_go);
}

static void count_done(void *context)
{
    ((struct jobs *)context)->done++;
}

static bool another_begins(struct jobs *jobs)
{
    return sem_timedwait(&jobs->begun, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_SECONDS}) == 0;
}

/* It rises by one with each thread. */
static nlink_t thread_gauge(void)
{
    struct stat folder = {0};

    CU_ASSERT(stat("/proc/self/task", &folder) == 0);
    return folder.st_nlink;
}

TEST(past_16_jobs_at_once_the_next_waits_for_a_thread)
{
    struct ibid_error error;
    struct ibid_loop *loop = reactor_new(&error);
    struct jobs jobs = {0};

    sem_init(&jobs.begun, 0, 0);
    sem_init(&jobs.let_go, 0, 0);
    for (unsigned i = 0; i < MOST_THREADS; i++) {
        ibid_loop_work(loop, hold_thread, count_done, &jobs);
        CU_ASSERT(another_begins(&jobs));
    }
    const nlink_t when_full = thread_gauge();
    ibid_loop_work(loop, hold_thread, count_done, &jobs);
    CU_ASSERT(thread_gauge() == when_full);
    sem_post(&jobs.let_go);
    CU_ASSERT(another_begins(&jobs));

    for (unsigned i = 0; i < MOST_THREADS; i++)
        sem_post(&jobs.let_go);
    reactor_free(loop);
    CU_ASSERT(jobs.done == MOST_THREADS + 1);
    sem_destroy(&jobs.begun);
    sem_destroy(&jobs.let_go);
}
