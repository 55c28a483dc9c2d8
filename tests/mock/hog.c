/* Keeps all of a node's worker threads busy, as a stuck disk would. `ibid hog toggle` starts and ends that.
 */
#include <ibid/loop.h>
#include <ibid/service.h>

#include <pthread.h>

enum { MORE_THAN_ALL_WORKERS = 64 };

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static bool is_shut;

static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    (void)settings;
    (void)error;
    return node;
}

static void pass_gate(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
}

static void passed(void *unused)
{
    (void)unused;
}

static void shut_gate(void *node)
{
    pthread_mutex_lock(&gate);
    is_shut = true;
    for (int i = 0; i < MORE_THAN_ALL_WORKERS; i++)
        ibid_loop_work(ibid_node_loop(node), pass_gate, passed, NULL);
}

static void open_gate(void *node)
{
    (void)node;
    if (is_shut)
        pthread_mutex_unlock(&gate);
    is_shut = false;
}

static void toggle(void *node, struct ibid_command *command)
{
    (is_shut ? open_gate : shut_gate)(node);
    ibid_command_finish(command, 0);
}

IBID_SERVICE(.name = "hog", .summary = "Keeps the worker threads busy", .start = start, .drain = open_gate,
             .stop = open_gate, .command = toggle, .usage = "toggle");
