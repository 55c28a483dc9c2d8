/* What outlives a generation of the config. */
#include "link/link.h"
#include "node/node.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <sys/param.h>

/* An event stream can keep its routing for months, so sweeps grow rare while none has a deadline. */
#define LEAST_SWEEP_INTERVAL (50 * IBID_MILLISECOND)
#define MOST_SWEEP_INTERVAL (10 * IBID_SECOND)

struct leaver {
    struct ibid_list in_reloads;
    const union plugin *plugin;
    uint64_t since;
    uint64_t deadline;
    /* It is one of three things. */
    struct routing *routing;
    struct ibid_link *link;
    struct tenure tenure; /* a service, with its state */
    void *state;
};

void *tenure_start(const struct tenure *tenure, struct ibid_node *node, struct ibid_error *error)
{
    listeners_assign(node->loop, tenure->use);
    void *state = tenure->use->plugin->service.start(node, tenure->use->settings, error);
    listeners_assign(node->loop, NULL);
    if (!state)
        config_blame(tenure->config, tenure->use, error);
    return state;
}

static bool is_drained(const struct leaver *leaver)
{
    if (leaver->routing)
        return routing_is_drained(leaver->routing);
    if (leaver->link)
        return link_is_idle(leaver->link);
    return !leaver->plugin->service.is_drained || leaver->plugin->service.is_drained(leaver->state);
}

static void end(struct leaver *leaver)
{
    if (leaver->routing)
        routing_release(leaver->routing);
    else if (leaver->link)
        link_close(leaver->link);
    else
        leaver->plugin->service.stop(leaver->state);
    config_release(leaver->tenure.config);
    ibid_list_remove(&leaver->in_reloads);
    free(leaver);
}

static void sweep(void *context)
{
    struct reloads *reloads = context;
    const uint64_t now = ibid_loop_now(reloads->node->loop);
    uint64_t interval = MOST_SWEEP_INTERVAL;

    IBID_LIST_EACH (leaver, &reloads->leavers, struct leaver, in_reloads)
        if (is_drained(leaver) || now >= leaver->deadline)
            end(leaver);
        else
            interval = MIN(interval, leaver->deadline == NEVER ? now - leaver->since : 0);
    if (!ibid_list_empty(&reloads->leavers))
        ibid_timer_start(&reloads->sweep, MAX(interval, LEAST_SWEEP_INTERVAL));
}

static void see_off(struct reloads *reloads, struct leaver given, uint64_t patience)
{
    struct leaver *leaver = ibid_alloc(sizeof *leaver);

    *leaver = given;
    leaver->since = ibid_loop_now(reloads->node->loop);
    leaver->deadline = patience == NEVER ? NEVER : leaver->since + patience;
    ibid_list_append(&reloads->leavers, &leaver->in_reloads);
    ibid_timer_start(&reloads->sweep, 0);
}

void reloads_see_off_routing(struct reloads *reloads, struct routing *routing)
{
    see_off(reloads, (struct leaver){.routing = routing_hold(routing)}, NEVER);
}

void reloads_see_off_link(struct reloads *reloads, struct ibid_link *link, uint64_t patience)
{
    link_depart(link);
    see_off(reloads, (struct leaver){.plugin = link->config->transport.plugin, .link = link}, patience);
}

void reloads_see_off_service(struct reloads *reloads, struct tenure tenure, void *state, uint64_t patience)
{
    listeners_shut(reloads->node->loop, tenure.use);
    if (tenure.use->plugin->service.drain)
        tenure.use->plugin->service.drain(state);
    see_off(reloads, (struct leaver){.plugin = tenure.use->plugin, .tenure = tenure, .state = state},
            patience);
}

void reloads_hurry(struct reloads *reloads, const union plugin *plugin)
{
    IBID_LIST_EACH (leaver, &reloads->leavers, struct leaver, in_reloads)
        if (leaver->plugin == plugin)
            end(leaver);
}

void reloads_init(struct ibid_node *node)
{
    struct reloads *reloads = &node->reloads;

    *reloads = (struct reloads){.node = node,
                                .generation = 1,
                                .loaded_at = ibid_loop_date(node->loop),
                                .handlers = node->config->handlers};
    ibid_list_init(&reloads->leavers);
    ibid_timer_init(&reloads->sweep, node->loop, sweep, reloads);
}

void reloads_drain(struct reloads *reloads)
{
    const uint64_t deadline = ibid_loop_now(reloads->node->loop) + reloads->node->config->drain_timeout;

    IBID_LIST_EACH (leaver, &reloads->leavers, struct leaver, in_reloads)
        leaver->deadline = MIN(leaver->deadline, deadline);
    ibid_timer_start(&reloads->sweep, 0);
}

void reloads_stop(struct reloads *reloads)
{
    IBID_LIST_EACH (leaver, &reloads->leavers, struct leaver, in_reloads)
        end(leaver);
    ibid_timer_stop(&reloads->sweep);
}

void reloads_destroy(struct reloads *reloads)
{
    for (size_t i = 0; i < MAX_HANDLERS; i++)
        config_release(reloads->handler_homes[i]);
}
