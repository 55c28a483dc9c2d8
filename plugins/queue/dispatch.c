#include "dispatch.h"

#include "intake.h"
#include "outcome.h"
#include "record.h"
#include "redact.h"
#include "router/match.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define FIRST_PAUSE (100 * IBID_MILLISECOND)
#define UNKNOWN_FATE "the origin may or may not have acted on it"
enum { MAX_BYTES_AHEAD = 1 << 20 };

/* One attempt at one write. */
struct flight {
    struct queue *queue;
    struct ibid_list in_queue;
    struct write *write;   /* NULL once the outcome is known */
    struct config *config; /* held */
    struct pipeline_config pipeline;
    struct hop_options hop;
    struct vault_job job;
    struct contents contents;
    struct relay relay; /* from the client, if it waited for the reply, to an errand */
};

static struct flight *of_far(struct ibid_port *port)
{
    return IBID_OWNER(port, struct flight, relay.far);
}

static struct flight *of_near(struct ibid_port *port)
{
    return IBID_OWNER(port, struct flight, relay.near);
}

static void free_if_unused(struct flight *flight)
{
    if (relay_is_joined(&flight->relay))
        return;
    ibid_list_remove(&flight->in_queue);
    ibid_buffer_free(&flight->contents.plain);
    config_release(flight->config);
    free(flight);
}

static struct write *land(struct flight *flight)
{
    struct write *write = flight->write;

    flight->write = NULL;
    flight->queue->unanswered--;
    write->state = IDLE;
    return write;
}

static void note_progress(struct queue *queue)
{
    queue->cautious = false;
    queue->strikes = 0;
    queue->pause = 0;
}

static void note_delivery(struct queue *queue)
{
    queue->delivered++;
    free(queue->last_error);
    queue->last_error = NULL;
}

static void on_rejected(struct queue *queue, void *context, const char *failure)
{
    (void)context;
    if (failure)
        queue_complain(queue, IBID_ERROR, "cannot record that a write is rejected: %s", failure);
    note_progress(queue);
    dispatch(queue);
}

static void reject(struct queue *queue, struct write *write, unsigned status, const char *why)
{
    queue_complain(queue, IBID_WARNING,
                   "write %" PRIu64 " is rejected and kept (%u: %s); see `ibid queue list`", write->number,
                   status, why);
    intake_release(write);
    write_move(queue, WAITING, REJECTED, write, status, on_rejected, NULL);
}

/* The write is not to blame, so it is tried for as long as it takes. */
static void hold_up(struct queue *queue, struct write *write, const char *why)
{
    queue_complain(queue, IBID_INFO, "%s", why);
    queue->halted = true;
    queue->struck_last = false;
    intake_release(write);
}

/* The write may be to blame, so it has only so many attempts. */
static void strike(const struct flight *flight, struct write *write, unsigned status, const char *why)
{
    struct queue *queue = flight->queue;

    if (++queue->strikes >= flight->pipeline.queue.attempts) {
        reject(queue, write, status, why);
        return;
    }
    queue_complain(queue, IBID_WARNING, "write %" PRIu64 " will be tried again (%u: %s)", write->number,
                   status, why);
    queue->halted = queue->struck_last = true;
}

/* A client that hears the outcome decides for itself what to do about it, so the queue is done. */
static bool hand_to_client(struct flight *flight, struct write *write)
{
    flight->relay.near_joined = intake_hand_over(write, &flight->relay.near);
    if (flight->relay.near_joined) {
        write_remove(flight->queue, WAITING, write);
        note_progress(flight->queue);
    }
    return flight->relay.near_joined;
}

static void on_reply_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct flight *flight = of_far(port);
    struct queue *queue = flight->queue;
    struct write *write = land(flight);
    const bool is_remembered_unknown =
        head->status == 409 && ibid_headers_find(head->headers, FATE_HEADER, NULL);

    if (status_is_delivery(head->status))
        note_delivery(queue);
    if (head->status == 503 || head->status == 429) {
        hold_up(queue, write, "the origin is too busy");
    } else if (is_remembered_unknown) {
        reject(queue, write, 502, UNKNOWN_FATE);
    } else if (hand_to_client(flight, write)) {
        ibid_port_send_head(&flight->relay.near, head);
    } else if (status_is_delivery(head->status)) {
        write_remove(queue, WAITING, write);
        note_progress(queue);
    } else if (status_is_transient(head->status, flight->hop.mark.idempotent)) {
        strike(flight, write, head->status, "the origin failed");
    } else {
        reject(queue, write, head->status,
               status_leaves_fate_unknown(head->status) ? UNKNOWN_FATE : "the origin did not take it");
    }
    if (!flight->relay.near_joined)
        ibid_port_abort(port, IBID_CANCELLED, "only the status was wanted");
    dispatch(queue);
}

static bool goes_via(const struct pipeline_config *pipeline, const char *name)
{
    for (size_t i = 0; i < pipeline->via.count; i++)
        if (strcmp(pipeline->via.items[i], name) == 0)
            return true;
    return false;
}

static bool lacks_route(const struct flight *flight)
{
    struct directory *directory = flight->queue->queues->router->errands.directory;

    return goes_via(&flight->pipeline, VIA_MESH) &&
           !directory->next_hop(directory, address_of(&flight->contents.request.head, NULL).host);
}

/* A mesh that has been cut off since the node started has heard of no host. */
static bool is_outage(const struct flight *flight, unsigned status)
{
    return status == IBID_CANCELLED || (status >= 502 && status <= 504) ||
           (status == 404 && lacks_route(flight));
}

static void on_far_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct flight *flight = of_far(port);
    struct queue *queue = flight->queue;

    if (flight->write) {
        struct write *write = land(flight);
        const bool is_blameless = is_outage(flight, fault->status);
        char *why = redact_tokens(ibid_span_of(fault->why));
        /* Only the first write in line uses up attempts. */
        if (!is_blameless && hand_to_client(flight, write))
            queue_complain(queue, IBID_INFO, "%s", why);
        else if (is_blameless || flight->hop.mark.follows)
            hold_up(queue, write, why);
        else
            strike(flight, write, fault->status, why);
        free(why);
    }
    if (fault)
        ibid_port_abort(&flight->relay.near, fault->status, "%s", fault->why);
    flight->relay.far_joined = false;
    free_if_unused(flight);
    dispatch(queue);
}

static void on_near_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct flight *flight = of_near(port);

    flight->relay.near_joined = false;
    if (fault)
        ibid_port_abort(&flight->relay.far, IBID_CANCELLED, "%s", fault->why);
    free_if_unused(flight);
}

static void take_off(struct flight *flight)
{
    const struct message *request = &flight->contents.request;

    flight->hop.hops = flight->contents.hops;
    flight->relay.far_joined = true;
    errand_begin(&flight->queue->queues->router->errands, &flight->relay.far, &flight->pipeline,
                 &flight->hop);
    ibid_port_send(&flight->relay.far, &request->head, request->body);
}

static void on_read(struct vault_job *job)
{
    struct flight *flight = IBID_OWNER(job, struct flight, job);
    struct queue *queue = flight->queue;

    if (job->absent) {
        struct write *write = land(flight);
        queue->lost++;
        queue_complain(queue, IBID_ERROR, "write %" PRIu64 " is lost: %s", write->number, job->error.text);
        if (hand_to_client(flight, write))
            ibid_port_abort(&flight->relay.near, 503, "the queue's store was damaged");
        else
            write_forget(queue, WAITING, write);
    } else if (job->failed) {
        hold_up(queue, land(flight), job->error.text);
    } else if (queue->halted || queue->queues->stopping) {
        land(flight);
    } else if (contents_read(queue->queues, ibid_buffer_span(&job->value), &flight->contents)) {
        take_off(flight);
    } else {
        reject(queue, land(flight), 0, "it cannot be read with this key");
    }
    vault_job_clear(job);
    free_if_unused(flight);
    dispatch(queue);
}

static void launch(struct queue *queue, const struct pipeline_config *pipeline, struct write *write,
                   bool follows)
{
    static const struct ibid_port_events far_events = {
        .head = on_reply_head, .data = relay_reply_data, .end = relay_reply_end, .closed = on_far_closed};
    static const struct ibid_port_events near_events = {.resumed = relay_near_resumed,
                                                        .closed = on_near_closed};
    struct flight *flight = ibid_alloc(sizeof *flight);

    *flight =
        (struct flight){.queue = queue,
                        .write = write,
                        .config = config_hold(queue->queues->router->routing->config),
                        .pipeline = *pipeline,
                        .hop = {.names_user = pipeline->users == USERS_ONE,
                                .exact = pipeline->compare == COMPARE_EXACT,
                                .essential = pipeline->essential,
                                .priority = pipeline->priority,
                                .mark = {write->label.series, write->number, follows, pipeline->idempotent}},
                        .job = {.get = write_key(queue, WAITING, write->number), .done = on_read},
                        .relay.far.events = &far_events,
                        .relay.near.events = &near_events};
    flight->pipeline.wait_for_link = 0;
    write->state = FLYING;
    queue->unanswered++;
    ibid_list_append(&queue->flights, &flight->in_queue);
    vault_submit(&queue->queues->vault, &flight->job);
}

/* The far node can keep the order only of writes whose numbers run on. */
static bool can_follow(const struct write *ahead, const struct write *write)
{
    return ahead->state == FLYING && ahead->label.series == write->label.series &&
           ahead->number + 1 == write->number;
}

static void fill_window(struct queue *queue, const struct pipeline_config *pipeline)
{
    const struct ibid_list *writes = &queue->piles[WAITING].writes;
    const struct write *first = IBID_LIST_FIRST(writes, struct write, on_shelf);
    const struct write *ahead = NULL;
    uint64_t bytes = 0;

    IBID_LIST_EACH (write, writes, struct write, on_shelf) {
        bytes += write->size;
        if (ahead &&
            (queue->cautious || write->number - first->number >= QUEUE_WINDOW || bytes > MAX_BYTES_AHEAD))
            return;
        if (write->state == IDLE && (!ahead || can_follow(ahead, write)))
            launch(queue, pipeline, write, ahead != NULL);
        if (write->state != FLYING)
            return;
        ahead = write;
    }
}

static void begin_pause(struct queue *queue, const struct pipeline_config *pipeline)
{
    queue->halted = false;
    queue->cautious = true;
    queue->pause = MIN(MAX(2 * queue->pause, FIRST_PAUSE), pipeline->queue.retry_max);
    ibid_timer_start(&queue->retry, queue->pause);
    intake_release_all(queue);
}

void dispatch(struct queue *queue)
{
    if (!queue->piles[WAITING].count) {
        queue->halted = false;
        ibid_timer_stop(&queue->retry);
        vault_retry_removals(&queue->queues->vault);
        return;
    }
    if (queue->queues->stopping || ibid_timer_running(&queue->retry))
        return;
    const struct pipeline_config *pipeline = queue_pipeline(queue);
    if (!pipeline) {
        queue_complain(queue, IBID_WARNING, "no pipeline has this queue, so its writes wait until one does");
        intake_release_all(queue);
    } else if (!queue->halted) {
        fill_window(queue, pipeline);
    } else if (!queue->unanswered) {
        begin_pause(queue, pipeline);
    }
}

void dispatch_now(struct queue *queue)
{
    ibid_timer_stop(&queue->retry);
    queue->pause = 0;
    dispatch(queue);
}

void dispatch_note_peer(struct queue *queue, const struct peer *peer)
{
    const struct pipeline_config *pipeline = ibid_timer_running(&queue->retry) ? queue_pipeline(queue) : NULL;

    /* A link that comes and goes must not use up a write's attempts. */
    if (pipeline && !queue->struck_last && (goes_via(pipeline, peer->name) || goes_via(pipeline, VIA_MESH)))
        dispatch_now(queue);
}

static void on_pause_over(void *context)
{
    dispatch(context);
}

void dispatch_init(struct queue *queue)
{
    ibid_list_init(&queue->flights);
    ibid_timer_init(&queue->retry, queue->queues->router->loop, on_pause_over, queue);
}

void dispatch_stop(struct queue *queue)
{
    ibid_timer_stop(&queue->retry);
    IBID_LIST_EACH (flight, &queue->flights, struct flight, in_queue)
        ibid_port_abort(&flight->relay.far, IBID_CANCELLED, "this node is stopping");
}
