/* peers CONFIG...: runs a whole node for each config, all on one loop, until it is killed. */
#include "node/node.h"
#include "runtime/base/log.h"
#include "runtime/loop/reactor.h"

#include <stdio.h>
#include <stdlib.h>

static bool start(struct ibid_loop *loop, const char *file, struct ibid_error *error)
{
    struct config *config = config_read(file, error);
    bool started = false;

    if (config)
        node_start(loop, config, &started, error);
    config_release(config);
    return started;
}

int main(int count, char **arguments)
{
    struct ibid_error error;
    struct ibid_loop *loop = reactor_new(&error);
    bool started = loop != NULL;

    log_set_level(IBID_WARNING);
    for (int i = 1; started && i < count; i++)
        started = start(loop, arguments[i], &error);
    if (!started) {
        fprintf(stderr, "peers: %s\n", error.text);
        return EXIT_FAILURE;
    }
    for (;;)
        reactor_turn(loop);
}
