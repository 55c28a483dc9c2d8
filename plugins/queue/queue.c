#include "queue.h"

#include "dispatch.h"
#include "record.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct queue *queue_find(const struct queues *queues, struct ibid_span name)
{
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        if (ibid_span_is(name, queue->name))
            return queue;
    return NULL;
}

struct queue *queue_get(struct queues *queues, struct ibid_span name)
{
    struct queue *queue = queue_find(queues, name);

    if (queue)
        return queue;
    queue = ibid_alloc(sizeof *queue);
    queue->queues = queues;
    queue->name = ibid_copy(name);
    while (!queue->series)
        ibid_random_fill(&queue->series, sizeof queue->series);
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++)
        ibid_list_init(&queue->piles[shelf].writes);
    ibid_list_init(&queue->clients);
    dispatch_init(queue);
    ibid_list_append(&queues->all, &queue->in_queues);
    return queue;
}

void queue_free(struct queue *queue)
{
    for (enum shelf shelf = 0; shelf < SHELVES; shelf++)
        IBID_LIST_EACH (write, &queue->piles[shelf].writes, struct write, on_shelf)
            write_forget(queue, shelf, write);
    ibid_list_remove(&queue->in_queues);
    free(queue->last_error);
    free(queue->name);
    free(queue);
}

const struct pipeline_config *queue_pipeline(const struct queue *queue)
{
    const struct config *config = router_config(queue->queues->router);

    for (size_t i = 0; i < config->pipeline_count; i++)
        if (config->pipelines[i].queue.max && strcmp(config->pipelines[i].queue.name, queue->name) == 0)
            return &config->pipelines[i];
    return NULL;
}

uint64_t queue_bytes(const struct queue *queue)
{
    return queue->piles[WAITING].bytes + queue->piles[REJECTED].bytes;
}

/* Without the wait, which differs at each attempt. */
static struct ibid_span cause_of(const char *complaint)
{
    const char *wait = strstr(complaint, IBID_RETRY_AFTER);

    return wait ? ibid_span_between(complaint, wait) : ibid_span_of(complaint);
}

void queue_complain(struct queue *queue, enum ibid_level level, const char *format, ...)
{
    struct ibid_error words;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    /* A peer's words need not be UTF-8, and status must be. */
    for (char *c = words.text; *c; c++)
        if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
            *c = '?';
    if (!queue->last_error || !ibid_span_equal(cause_of(queue->last_error), cause_of(words.text)))
        ibid_log(level, "queue %s: %s", queue->name, words.text);
    free(queue->last_error);
    queue->last_error = ibid_copy(ibid_span_of(words.text));
}

struct write *write_add(struct queue *queue, enum shelf shelf, uint64_t number, struct label label,
                        size_t size)
{
    struct pile *pile = &queue->piles[shelf];
    struct write *write = ibid_alloc(sizeof *write);

    *write = (struct write){.number = number, .label = label, .size = (uint32_t)size, .stored_on = shelf};
    ibid_list_append(&pile->writes, &write->on_shelf);
    pile->count++;
    pile->bytes += size;
    if (number > queue->last_number)
        queue->last_number = number;
    return write;
}

void write_forget(struct queue *queue, enum shelf shelf, struct write *write)
{
    queue->piles[shelf].count--;
    queue->piles[shelf].bytes -= write->size;
    ibid_list_remove(&write->on_shelf);
    free(write->summary);
    free(write);
}

void write_remove(struct queue *queue, enum shelf shelf, struct write *write)
{
    vault_discard(&queue->queues->vault, write_key(queue, write->stored_on, write->number));
    write_forget(queue, shelf, write);
}

struct move {
    struct vault_job job;
    struct queue *queue;
    enum shelf from, to;
    struct write *old, *new;
    struct label label;
    struct mark was; /* which gave it its Idempotency-Key */
    write_moved *done;
    void *context;
};

static void relabel(struct vault_job *job)
{
    const struct move *move = IBID_OWNER(job, struct move, job);

    if (move->to == WAITING)
        contents_keep_key(move->queue->queues, move->was, &job->value);
    label_write(move->label, &job->value);
}

static void on_moved(struct vault_job *job)
{
    struct move *move = IBID_OWNER(job, struct move, job);
    struct queue *queue = move->queue;
    const bool has_moved = !job->failed || (move->to == REJECTED && !job->absent);

    move->old->state = move->new->state = IDLE;
    queue->lost += job->absent;
    if (job->failed) {
        move->new->stored_on = move->old->stored_on;
    } else {
        queue->piles[move->to].bytes += (uint64_t)job->value.size - move->new->size;
        move->new->size = (uint32_t)job->value.size;
    }
    if (has_moved || job->absent)
        write_forget(queue, move->from, move->old);
    if (!has_moved)
        write_forget(queue, move->to, move->new);
    else if (move->to == REJECTED)
        move->new->summary = contents_summary(queue->queues, ibid_buffer_span(&job->value));
    if (move->done)
        move->done(queue, move->context, job->failed ? job->error.text : NULL);
    vault_job_clear(job);
    free(move);
}

void write_move(struct queue *queue, enum shelf from, enum shelf to, struct write *write, unsigned status,
                write_moved *done, void *context)
{
    const uint64_t number = to == WAITING ? queue->last_number + 1 : write->number;
    const struct label label = {to == WAITING ? queue->series : write->label.series,
                                ibid_loop_date(queue->queues->router->loop), status};
    struct move *move = ibid_alloc(sizeof *move);

    *move = (struct move){.job = {.get = write_key(queue, write->stored_on, write->number),
                                  .remove = write_key(queue, write->stored_on, write->number),
                                  .put = write_key(queue, to, number),
                                  .amend = relabel,
                                  .done = on_moved},
                          .queue = queue,
                          .from = from,
                          .to = to,
                          .old = write,
                          .new = write_add(queue, to, number, label, write->size),
                          .label = label,
                          .was = {.series = write->label.series, .number = write->number},
                          .done = done,
                          .context = context};
    move->old->state = move->new->state = AT_DISK;
    vault_submit(&queue->queues->vault, &move->job);
}

void queue_record_rejections(struct queue *queue)
{
    IBID_LIST_EACH (write, &queue->piles[REJECTED].writes, struct write, on_shelf)
        if (write->state == IDLE && write->stored_on != REJECTED)
            write_move(queue, REJECTED, REJECTED, write, write->label.status, NULL, NULL);
}
