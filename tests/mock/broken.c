/* Crashes or hangs on request: `ibid broken HOW WHERE`, where WHERE is loop, worker or dedicated. */
#include <ibid/loop.h>
#include <ibid/service.h>

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile bool goes_on = true;

static unsigned recurse(const volatile char *caller) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[256] = {*caller};

    return goes_on ? recurse(frame) + (unsigned)frame[0] : 0;
}

static void misbehave(void *how)
{
    if (strcmp(how, "segv") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
    if (strcmp(how, "bus") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0) = 0;
    /* Which instructions give these two depends on the processor. */
    if (strcmp(how, "fpe") == 0)
        raise(SIGFPE);
    if (strcmp(how, "ill") == 0)
        raise(SIGILL);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "overflow") == 0)
        recurse(how);
    if (strcmp(how, "stop") == 0) {
        raise(SIGSTOP);
        usleep(50000);
        return;
    }

    ibid_log(IBID_INFO, "hanging");
    while (goes_on)
        if (strcmp(how, "block") == 0)
            pause();
}

static void command(void *node, struct ibid_command *given)
{
    char *how = ibid_copy(ibid_span_of(given->words[0]));
    const struct ibid_span where = ibid_span_of(given->words[1]);

    if (ibid_span_is(where, "worker")) {
        ibid_loop_work(ibid_node_loop(node), misbehave, free, how);
    } else if (ibid_span_is(where, "dedicated")) {
        ibid_loop_work_apart(ibid_node_loop(node), misbehave, free, how);
    } else {
        misbehave(how);
        free(how);
    }
    ibid_command_finish(given, 0);
}

static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    (void)settings;
    (void)error;
    return node;
}

static void stop(void *node)
{
    (void)node;
}

IBID_SERVICE(.name = "broken", .summary = "Crashes or hangs", .start = start, .stop = stop,
             .command = command, .usage = "HOW WHERE");
