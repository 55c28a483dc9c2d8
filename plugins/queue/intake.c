#include "intake.h"

#include "dispatch.h"
#include "record.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <stdlib.h>

struct client {
    struct ibid_port port;
    bool joined;
    struct queues *queues;
    struct queue_config config;
    struct ibid_span hops;

    struct queue *queue;
    struct ibid_list in_queue;
    struct ibid_buffer plain;
    size_t body_size;

    struct write *write; /* from the request's end until it is answered */
    struct vault_job job;
    bool storing;
    bool waits; /* for the origin's reply */
    struct ibid_timer patience;
};

static struct client *of_port(struct ibid_port *port)
{
    return IBID_OWNER(port, struct client, port);
}

static const char *own_name(const struct client *client)
{
    return router_config(client->queues->router)->node;
}

static void drop_plain(struct client *client)
{
    if (client->queue)
        client->queue->arriving -= client->plain.size;
    ibid_buffer_free(&client->plain);
}

static void part_from_write(struct client *client)
{
    if (client->write)
        client->write->client = NULL;
    client->write = NULL;
    ibid_list_remove(&client->in_queue);
    ibid_timer_stop(&client->patience);
}

static void free_if_unused(struct client *client)
{
    if (client->joined || client->storing)
        return;
    part_from_write(client);
    drop_plain(client);
    free(client);
}

static void release(void *context)
{
    struct client *client = context;
    struct ibid_buffer headers = {0};

    client->waits = false;
    if (client->storing)
        return;
    ibid_buffer_printf(&headers, "Content-Type: text/plain\r\nIbid-Queued: %" PRIu64 "\r\n",
                       client->write->number);
    ibid_headers_add_date(&headers, ibid_loop_date(client->queues->router->loop));
    part_from_write(client);
    ibid_port_send(&client->port, &(struct ibid_head){.status = 202, .headers = ibid_buffer_span(&headers)},
                   IBID_SPAN("stored, to be delivered in its turn\n"));
    ibid_buffer_free(&headers);
}

void intake_release(struct write *write)
{
    if (write->client)
        release(write->client);
}

void intake_release_all(struct queue *queue)
{
    IBID_LIST_EACH (client, &queue->clients, struct client, in_queue)
        release(client);
}

bool intake_hand_over(struct write *write, struct ibid_port *heir)
{
    struct client *client = write->client;

    if (!client)
        return false;
    part_from_write(client);
    if (!ibid_port_open(&client->port))
        return false;
    ibid_port_hand_over(&client->port, heir);
    client->joined = false;
    free_if_unused(client);
    return true;
}

static void refuse_for_disk(struct client *client, const char *why)
{
    client->queue->refused++;
    client->queues->vault.trouble.has_refused = true;
    queue_complain(client->queue, IBID_ERROR, "cannot store a write: %s", why);
    ibid_port_abort(&client->port, 503, "%s: the queue cannot store the write; its log says why",
                    own_name(client));
}

/* A sync that failed may have left the write in the store. If not, its number can be used again. */
static void withdraw(struct queue *queue, struct write *write, bool left_nothing)
{
    if (!left_nothing) {
        write_remove(queue, WAITING, write);
        return;
    }
    queue->last_number -= write->number == queue->last_number;
    write_forget(queue, WAITING, write);
}

static void on_stored(struct vault_job *job)
{
    struct client *client = IBID_OWNER(job, struct client, job);
    struct queue *queue = client->queue;
    struct write *write = client->write;

    client->storing = false;
    write->state = IDLE;
    if (job->failed) {
        refuse_for_disk(client, job->error.text);
        part_from_write(client);
        withdraw(queue, write, job->left_nothing);
    } else if (client->waits) {
        ibid_timer_start(&client->patience, client->config.reply_wait);
    } else {
        release(client);
    }
    vault_job_clear(job);
    free_if_unused(client);
    dispatch(queue);
}

/* Refuses the write unless the queue has room for it, with `more` bytes of body yet to be added. */
static bool has_room(struct client *client, uint64_t more)
{
    struct queue *queue = client->queue;
    const uint64_t max = client->config.max;

    if (more > MAX_QUEUED_BODY - client->body_size || client->plain.size + more + RECORD_OVERHEAD > max) {
        ibid_port_abort(&client->port, 413,
                        "%s: a queued write must fit in max, with a body of at most %d MiB", own_name(client),
                        MAX_QUEUED_BODY >> 20);
    } else if (queue_bytes(queue) + queue->arriving + more + RECORD_OVERHEAD > max) {
        queue->refused++;
        queue_complain(queue, IBID_WARNING, "it is full, so writes are refused");
        ibid_port_abort(&client->port, 503,
                        "%s: the queue is full: max is %" PRIu64 " bytes, and rejected writes take %" PRIu64,
                        own_name(client), max, queue->piles[REJECTED].bytes);
    }
    return ibid_port_open(&client->port);
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct client *client = of_port(port);

    client->queue = queue_get(client->queues, ibid_span_of(client->config.name));
    contents_begin(&client->plain, client->hops, head);
    client->queue->arriving += client->plain.size;
    has_room(client, head->length == IBID_UNKNOWN_LENGTH ? 0 : head->length);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct client *client = of_port(port);

    if (!has_room(client, data.size))
        return;
    ibid_buffer_add(&client->plain, data);
    client->body_size += data.size;
    client->queue->arriving += data.size;
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct client *client = of_port(port);
    struct queues *queues = client->queues;
    struct queue *queue = client->queue;
    const struct write *ahead = IBID_LIST_LAST(&queue->piles[WAITING].writes, struct write, on_shelf);
    const struct label label = {.series = queue->series, .time = ibid_loop_date(queues->router->loop)};
    struct vault_job *job = &client->job;

    if (trailers.size)
        ibid_port_abort(port, 501, "%s: a queued write cannot have trailers", own_name(client));
    else if (!queues->open && ibid_port_open(port))
        refuse_for_disk(client, queues->vault.trouble.error.text);
    if (!ibid_port_open(port) || !has_room(client, 0))
        return;
    label_write(label, &job->value);
    seal(queues->key, ibid_buffer_span(&client->plain), &job->value);
    drop_plain(client);

    client->waits = !queues->stopping && (!ahead || (ahead->client && ahead->client->waits));
    client->write = write_add(queue, WAITING, queue->last_number + 1, label, job->value.size);
    client->write->state = AT_DISK;
    client->write->client = client;
    client->storing = true;
    ibid_list_append(&queue->clients, &client->in_queue);
    job->put = write_key(queue, WAITING, client->write->number);
    job->done = on_stored;
    vault_submit(&queues->vault, job);
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    of_port(port)->joined = false;
    free_if_unused(of_port(port));
}

void intake_ask(struct queues *queues, struct ibid_port *asker, const struct queue_config *config,
                struct ibid_span hops)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .closed = on_closed};
    struct client *client = ibid_alloc(sizeof *client);

    *client = (struct client){
        .port.events = &events, .joined = true, .queues = queues, .config = *config, .hops = hops};
    ibid_timer_init(&client->patience, queues->router->loop, release, client);
    ibid_port_join(queues->router->loop, asker, &client->port);
}
