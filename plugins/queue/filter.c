/* queue: writes that outlast an outage. On a pipeline with a `queue`, client.c stores each write and
 * dispatch.c sends it. On the node that has the origin, receiver.c runs each once and in order. */
#include "client.h"
#include "commands.h"
#include "dispatch.h"
#include "load.h"
#include "receiver.h"
#include "status.h"

#include <stdlib.h>

struct service {
    struct queues queues;
    struct receiver *receiver;
};

/* The state of an exchange. It has one of the two. */
struct role {
    struct client *client;
    struct arrival *arrival;
};

static struct role *role_of(const struct ibid_exchange *exchange)
{
    return exchange->state;
}

static struct queue *queue_of(struct queues *queues, const struct queue_settings *settings,
                              const struct ibid_pipeline *pipeline)
{
    char *name = settings_name(settings, pipeline);
    struct queue *queue = queue_get(queues, ibid_span_of(name));

    free(name);
    return queue;
}

static bool can_wait(const struct ibid_head *request)
{
    return !ibid_span_is(request->method, "OPTIONS") && !ibid_span_is(request->method, "TRACE") &&
           !ibid_headers_find(request->headers, "Upgrade", NULL);
}

/* Whether a write is better sent at once, like one with no queue: the disk may not keep it, a link is up, and
 * it would overtake nothing. */
static bool is_better_unqueued(const struct ibid_exchange *exchange, const struct ibid_head *request)
{
    struct queues *queues = &((struct service *)exchange->filter)->queues;
    const struct pipeline_settings *settings = exchange->settings;

    return queues->storage.trouble.text[0] && (queues->open || queues->is_known_empty) &&
           !queue_of(queues, &settings->queue, exchange->pipeline)->lists[WAITING].count &&
           ibid_pipeline_peer(exchange->node, exchange->pipeline, ibid_request_host(request));
}

static bool skips(const struct ibid_exchange *exchange, const struct ibid_head *request)
{
    const struct pipeline_settings *settings = exchange->settings;
    struct tag tag;

    if ((!settings->queue.max && !exchange->hop.counter) || ibid_span_is(request->method, "GET") ||
        ibid_span_is(request->method, "HEAD"))
        return true;
    /* A write that another node has queued is only relayed, so that it is stored in one place. */
    if (exchange->from && tag_read(&exchange->hop, &tag))
        return !exchange->pipeline->origin;
    return !settings->queue.max || !can_wait(request) || is_better_unqueued(exchange, request);
}

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    struct service *service = exchange->filter;
    const struct pipeline_settings *settings = exchange->settings;
    struct tag tag;

    if (exchange->from && tag_read(&exchange->hop, &tag))
        role_of(exchange)->arrival = arrival_new(service->receiver, exchange, tag, request);
    else
        role_of(exchange)->client =
            client_new(queue_of(&service->queues, &settings->queue, exchange->pipeline), exchange, request);
}

static void on_request_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    if (role_of(exchange)->arrival)
        arrival_data(role_of(exchange)->arrival, data);
    else
        client_data(role_of(exchange)->client, data);
}

static void on_request_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    if (role_of(exchange)->arrival)
        arrival_end(role_of(exchange)->arrival);
    else
        client_end(role_of(exchange)->client, trailers);
}

/* A client's exchange is given its reply only after the head. */
static void on_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    arrival_reply(role_of(exchange)->arrival, reply);
}

static void on_cancelled(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    if (role_of(exchange)->arrival)
        arrival_cancelled(role_of(exchange)->arrival, fault);
    else
        ibid_cancel(exchange, fault->why);
}

static void on_failed(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    if (role_of(exchange)->arrival)
        arrival_failed(role_of(exchange)->arrival, fault);
    else
        ibid_refuse(exchange, fault->status, "%s", fault->why);
}

static void on_finished(struct ibid_exchange *exchange)
{
    if (role_of(exchange)->arrival)
        arrival_finished(role_of(exchange)->arrival);
    else if (role_of(exchange)->client)
        client_finished(role_of(exchange)->client);
}

static struct queues *queues_of(void *service)
{
    return &((struct service *)service)->queues;
}

static struct receiver *receiver_of(void *service)
{
    return ((struct service *)service)->receiver;
}

static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    struct service *service = ibid_alloc(sizeof *service);

    (void)settings;
    (void)error;
    service->queues.node = node;
    service->queues.loop = ibid_node_loop(node);
    ibid_list_init(&service->queues.all);
    service->receiver = receiver_new(node);
    return service;
}

static bool prepare(void *service, const struct ibid_config *config, struct ibid_error *error)
{
    return queues_load(queues_of(service), config, error);
}

static void commit(void *service, const struct ibid_config *config)
{
    struct queues *queues = queues_of(service);

    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues) {
        queue->pipeline = NULL;
        queue->settings = NULL;
    }
    for (size_t i = 0; i < config->pipeline_count; i++) {
        const struct queue_settings *settings = settings_of(&config->pipelines[i]);
        if (!settings)
            continue;
        struct queue *queue = queue_of(queues, settings, config->pipelines[i].pipeline);
        queue->pipeline = config->pipelines[i].pipeline;
        queue->settings = settings;
    }
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        dispatch_now(queue);
}

static void peer_changed(void *service, const char *peer)
{
    const struct queues *queues = queues_of(service);

    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        if (ibid_peer_state(queues->node, peer).is_up)
            dispatch_note_peer(queue, peer);
}

static void command(void *service, struct ibid_command *given)
{
    commands_run(queues_of(service), given);
}

static void report(void *service, struct ibid_report *out)
{
    status_report(queues_of(service), out);
    receiver_report(receiver_of(service), out);
}

/* Nothing more is sent, and waiting clients get 202. */
static void drain(void *service)
{
    struct queues *queues = queues_of(service);

    queues->stopping = true;
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        clients_release(queue);
    receiver_drain(receiver_of(service));
}

static void stop(void *service)
{
    drain(service);
    IBID_LIST_EACH (queue, &queues_of(service)->all, struct queue, in_queues)
        dispatch_stop(queue);
}

static void release(void *service)
{
    struct queues *queues = queues_of(service);

    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        queue_free(queue);
    receiver_free(receiver_of(service));
    storage_close(&queues->storage);
    explicit_bzero(queues->key, sizeof queues->key);
    free(service);
}

IBID_FILTER_SERVICE(queue_service, .keys = &settings_keys, .check_config = settings_check, .start = start,
                    .prepare = prepare, .commit = commit, .peer_changed = peer_changed, .command = command,
                    .usage = COMMANDS_USAGE, .report = report, .drain = drain, .stop = stop,
                    .release = release);

/* A write passes the listed filters before it is stored. Beside the origin it passes them once it is known
 * not to be a repeat, and what they answer is remembered. */
IBID_FILTER(.name = PLUGIN_NAME,
            .summary = "Keeps writes through an outage, and delivers each once and in order",
            .service = &queue_service, .rank = 200, .origin_rank = -50, .state_size = sizeof(struct role),
            .skips = skips, .request = on_request, .request_data = on_request_data,
            .request_end = on_request_end, .reply = on_reply, .cancelled = on_cancelled, .failed = on_failed,
            .finished = on_finished);
