#include "base/log.h"
#include "cli/cli.h"
#include "loop/reactor.h"
#include "node/control.h"
#include "node/node.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

struct run {
    struct ibid_loop *loop;
    /* The first request to stop drains the node. A second, or the drain's timeout, ends the wait. */
    unsigned stop_requests;
};

static void on_stop_signal(void *context, unsigned events)
{
    struct run *run = context;

    (void)events;
    run->stop_requests++;
}

static void on_drain_timeout(void *context)
{
    on_stop_signal(context, 0);
}

static void on_hang_up(void *context, unsigned events)
{
    (void)context;
    (void)events;
    ibid_log(IBID_INFO, "secrets are read again whenever they change; for other changes, restart the node");
}

static void serve(struct run *run, struct ibid_node *node)
{
    struct ibid_timer timeout;

    ibid_log(IBID_INFO, "%s is running", node->config->node);
    while (!run->stop_requests)
        reactor_turn(run->loop);

    ibid_log(IBID_INFO, "stopping, with %zu requests under way", node->router.active);
    node_drain(node);
    ibid_timer_init(&timeout, run->loop, on_drain_timeout, run);
    ibid_timer_start(&timeout, node->config->drain_timeout);
    while (run->stop_requests == 1 && !node_is_drained(node))
        reactor_turn(run->loop);
    ibid_timer_stop(&timeout);
}

static bool run_node(struct run *run, struct config *config, struct ibid_error *error)
{
    struct control *control = control_open(run->loop, config->state_dir, error);
    bool started;

    if (!control)
        return false;
    struct ibid_node *node = node_start(run->loop, config, &started, error);
    control_serve(control, node);
    if (started)
        serve(run, node);
    node_stop(node);
    while (!node_is_stopped(node) || run->loop->unfinished_work)
        reactor_turn(run->loop);
    loop_settle(run->loop);
    node_free(node);
    control_close(control);
    return started;
}

/* Each client and each request to an origin takes a descriptor, and the usual soft limit is only 1024. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int command_run(const struct invocation *invocation)
{
    struct ibid_error error;
    struct run run = {.loop = reactor_new(&error)};

    if (!run.loop)
        return complain(EXIT_FAILURE, "%s", error.text);
    log_set_level((enum ibid_level)invocation->config->log_level);
    log_set_format((enum log_format)invocation->config->log_format);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    struct ibid_watch *watches[] = {reactor_watch_signal(run.loop, SIGTERM, on_stop_signal, &run),
                                    reactor_watch_signal(run.loop, SIGINT, on_stop_signal, &run),
                                    reactor_watch_signal(run.loop, SIGHUP, on_hang_up, &run)};
    const bool ran = run_node(&run, invocation->config, &error);
    for (size_t i = 0; i < IBID_COUNT_OF(watches); i++)
        ibid_watch_free(watches[i]);
    reactor_free(run.loop);
    return ran ? EXIT_SUCCESS : complain(EXIT_FAILURE, "%s", error.text);
}
