#include "dispatch.h"
#include "intake.h"
#include "router/transaction.h"
#include "usher.h"

#include <stdlib.h>

static bool can_wait(const struct ibid_head *request)
{
    return !ibid_span_is(request->method, "OPTIONS") && !ibid_span_is(request->method, "TRACE") &&
           !ibid_headers_find(request->headers, "Upgrade", NULL);
}

/* Whether a write is better sent at once, like one with no queue: the disk may not keep it, a link is up, and
 * it would overtake nothing. */
static bool is_better_unqueued(const struct queues *queues, const struct pipeline_config *pipeline)
{
    if (!queues->vault.trouble.error.text[0] || !(queues->open || queues->is_known_empty))
        return false;
    const struct queue *queue = queue_find(queues, ibid_span_of(pipeline->queue.name));
    if (queue && queue->piles[WAITING].count)
        return false;
    struct errands *errands = &queues->router->errands;
    for (size_t i = 0; i < pipeline->via.count; i++) {
        const char *via = pipeline->via.items[i];
        const struct peer *peer =
            strcmp(via, VIA_MESH) == 0
                ? errands->directory->next_hop(errands->directory, ibid_span_of(pipeline->match.host))
                : peer_find(errands->network, ibid_span_of(via));
        if (peer && peer->session)
            return true;
    }
    return false;
}

/* A write that another node has queued is only relayed, so that it has one keeper. */
static bool take(struct depot *depot, struct passage *passage, const struct ibid_head *request)
{
    struct queues *queues = IBID_OWNER(depot, struct queues, depot);
    const struct pipeline_config *pipeline = passage->route->pipeline;
    const bool is_marked = passage->hop.mark.series != 0;

    if (is_marked && pipeline->origin)
        usher_ask(queues->usher, &passage->relay.far, passage->from, &passage->hop);
    else if (!is_marked && pipeline->queue.max && can_wait(request) && !is_better_unqueued(queues, pipeline))
        intake_ask(queues, &passage->relay.far, &pipeline->queue, passage->hop.hops);
    else
        return false;
    return true;
}

static void on_peer_changed(struct peer_watcher *watcher, struct peer *peer)
{
    const struct queues *queues = IBID_OWNER(watcher, struct queues, watcher);

    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        if (peer->session)
            dispatch_note_peer(queue, peer);
}

struct queues *queues_new(struct router *router)
{
    struct queues *queues = ibid_alloc(sizeof *queues);

    *queues = (struct queues){
        .depot.take = take, .router = router, .watcher.changed = on_peer_changed, .usher = usher_new(router)};
    ibid_list_init(&queues->all);
    ibid_list_append(&router->errands.network->watchers, &queues->watcher.in_network);
    router->depot = &queues->depot;
    return queues;
}

void queues_review(struct queues *queues)
{
    const struct config *config = router_config(queues->router);

    for (size_t i = 0; i < config->pipeline_count; i++)
        if (config->pipelines[i].queue.max)
            queue_get(queues, ibid_span_of(config->pipelines[i].queue.name));
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        dispatch_now(queue);
}

const struct store_trouble *queues_trouble(const struct queues *queues)
{
    return &queues->vault.trouble;
}

const struct store_trouble *queues_ledger_trouble(const struct queues *queues)
{
    return usher_trouble(queues->usher);
}

void queues_drain(struct queues *queues)
{
    if (!queues)
        return;
    queues->stopping = true;
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        intake_release_all(queue);
}

void queues_stop(struct queues *queues)
{
    if (!queues)
        return;
    queues_drain(queues);
    ibid_list_remove(&queues->watcher.in_network);
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        dispatch_stop(queue);
}

void queues_free(struct queues *queues)
{
    if (!queues)
        return;
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        queue_free(queue);
    usher_free(queues->usher);
    vault_close(&queues->vault);
    explicit_bzero(queues->key, sizeof queues->key);
    free(queues);
}
