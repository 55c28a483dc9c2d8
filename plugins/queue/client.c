#include "client.h"

#include "dispatch.h"
#include "record.h"

#include <inttypes.h>
#include <stdlib.h>

struct client {
    struct ibid_exchange *exchange; /* NULL once it has finished */
    struct queue_settings settings;

    struct queue *queue;
    struct ibid_list in_queue;
    struct ibid_buffer plain;
    size_t body_size;

    struct write *write; /* from the request's end until it is answered */
    struct storage_job job;
    bool storing;
    bool waits; /* for the origin's reply */
    struct ibid_timer reply_timer;
};

static const char *own_name(const struct client *client)
{
    return ibid_node_name(client->queue->queues->node);
}

static void drop_plain(struct client *client)
{
    client->queue->arriving -= client->plain.size;
    ibid_buffer_free(&client->plain);
}

static void part_from_write(struct client *client)
{
    if (client->write)
        client->write->client = NULL;
    client->write = NULL;
    ibid_list_remove(&client->in_queue);
    ibid_timer_stop(&client->reply_timer);
}

static void free_if_unused(struct client *client)
{
    if (client->exchange || client->storing)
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
    ibid_headers_add_date(&headers, ibid_loop_date(client->queue->queues->loop));
    part_from_write(client);
    if (client->exchange)
        ibid_answer(client->exchange,
                    &(struct ibid_head){.status = 202, .headers = ibid_buffer_span(&headers)},
                    IBID_SPAN("stored, to be delivered in its turn\n"));
    ibid_buffer_free(&headers);
}

void client_release(struct write *write)
{
    if (write->client)
        release(write->client);
}

void clients_release(struct queue *queue)
{
    IBID_LIST_EACH (client, &queue->clients, struct client, in_queue)
        release(client);
}

struct ibid_exchange *client_detach(struct write *write)
{
    struct client *client = write->client;

    if (!client)
        return NULL;
    part_from_write(client);
    return ibid_client_waits(client->exchange) ? client->exchange : NULL;
}

static void refuse_for_disk(struct client *client, const char *why)
{
    client->queue->refused++;
    client->queue->queues->storage.has_refused = true;
    queue_complain(client->queue, IBID_ERROR, "cannot store a write: %s", why);
    if (client->exchange)
        ibid_refuse(client->exchange, 503, "%s: the queue cannot store the write; its log says why",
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

static void on_stored(struct storage_job *job)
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
        ibid_timer_start(&client->reply_timer, client->settings.reply_wait);
    } else {
        release(client);
    }
    storage_job_clear(job);
    free_if_unused(client);
    dispatch(queue);
}

/* Refuses the write unless the queue has room for it, with `more` bytes of body yet to be added. */
static bool has_room(struct client *client, uint64_t more)
{
    struct queue *queue = client->queue;
    const uint64_t max = client->settings.max;

    if (more > MAX_QUEUED_BODY - client->body_size || client->plain.size + more + RECORD_OVERHEAD > max) {
        ibid_refuse(client->exchange, 413,
                    "%s: a queued write must fit in max, with a body of at most %d MiB", own_name(client),
                    MAX_QUEUED_BODY >> 20);
    } else if (queue_bytes(queue) + queue->arriving + more + RECORD_OVERHEAD > max) {
        queue->refused++;
        queue_complain(queue, IBID_WARNING, "it is full, so writes are refused");
        ibid_refuse(client->exchange, 503,
                    "%s: the queue is full: max is %" PRIu64 " bytes, and rejected writes take %" PRIu64,
                    own_name(client), max, queue->lists[REJECTED].bytes);
    }
    return ibid_client_waits(client->exchange);
}

struct client *client_new(struct queue *queue, struct ibid_exchange *exchange,
                          const struct ibid_head *request)
{
    const struct pipeline_settings *settings = exchange->settings;
    struct client *client = ibid_alloc(sizeof *client);

    *client = (struct client){.exchange = exchange, .settings = settings->queue, .queue = queue};
    ibid_timer_init(&client->reply_timer, queue->queues->loop, release, client);
    contents_begin(&client->plain, exchange->hop.nodes, request);
    queue->arriving += client->plain.size;
    has_room(client, request->length == IBID_UNKNOWN_LENGTH ? 0 : request->length);
    return client;
}

void client_data(struct client *client, struct ibid_span data)
{
    if (!has_room(client, data.size))
        return;
    ibid_buffer_add(&client->plain, data);
    client->body_size += data.size;
    client->queue->arriving += data.size;
}

void client_end(struct client *client, struct ibid_span trailers)
{
    struct queue *queue = client->queue;
    struct queues *queues = queue->queues;
    const struct write *ahead = IBID_LIST_LAST(&queue->lists[WAITING].writes, struct write, in_list);
    const struct metadata metadata = {.series = queue->series, .time = ibid_loop_date(queues->loop)};
    struct storage_job *job = &client->job;

    if (trailers.size)
        ibid_refuse(client->exchange, 501, "%s: a queued write cannot have trailers", own_name(client));
    else if (!queues->open && ibid_client_waits(client->exchange))
        refuse_for_disk(client, queues->storage.trouble.text);
    if (!ibid_client_waits(client->exchange) || !has_room(client, 0))
        return;
    metadata_write(metadata, &job->value);
    ibid_seal(queues->key, ibid_buffer_span(&client->plain), &job->value);
    drop_plain(client);

    client->waits = !queues->stopping && (!ahead || (ahead->client && ahead->client->waits));
    client->write = write_add(queue, WAITING, queue->last_number + 1, metadata, job->value.size);
    client->write->state = AT_DISK;
    client->write->client = client;
    client->storing = true;
    ibid_list_append(&queue->clients, &client->in_queue);
    job->put = write_key(queue, WAITING, client->write->number);
    job->done = on_stored;
    storage_submit(&queues->storage, job);
}

void client_finished(struct client *client)
{
    client->exchange = NULL;
    free_if_unused(client);
}
