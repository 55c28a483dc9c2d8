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
    for (enum category category = 0; category < CATEGORIES; category++)
        ibid_list_init(&queue->lists[category].writes);
    ibid_list_init(&queue->clients);
    dispatch_init(queue);
    ibid_list_append(&queues->all, &queue->in_queues);
    return queue;
}

void queue_free(struct queue *queue)
{
    for (enum category category = 0; category < CATEGORIES; category++)
        IBID_LIST_EACH (write, &queue->lists[category].writes, struct write, in_list)
            write_forget(queue, category, write);
    ibid_list_remove(&queue->in_queues);
    free(queue->last_error);
    free(queue->name);
    free(queue);
}

uint64_t queue_bytes(const struct queue *queue)
{
    return queue->lists[WAITING].bytes + queue->lists[REJECTED].bytes;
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

struct write *write_add(struct queue *queue, enum category category, uint64_t number,
                        struct metadata metadata, size_t size)
{
    struct write_list *list = &queue->lists[category];
    struct write *write = ibid_alloc(sizeof *write);

    *write =
        (struct write){.number = number, .metadata = metadata, .size = (uint32_t)size, .stored_as = category};
    ibid_list_append(&list->writes, &write->in_list);
    list->count++;
    list->bytes += size;
    if (number > queue->last_number)
        queue->last_number = number;
    return write;
}

void write_forget(struct queue *queue, enum category category, struct write *write)
{
    queue->lists[category].count--;
    queue->lists[category].bytes -= write->size;
    ibid_list_remove(&write->in_list);
    free(write->summary);
    free(write);
}

void write_remove(struct queue *queue, enum category category, struct write *write)
{
    storage_discard(&queue->queues->storage, write_key(queue, write->stored_as, write->number));
    write_forget(queue, category, write);
}

struct move {
    struct storage_job job;
    struct queue *queue;
    enum category from, to;
    struct write *old, *new;
    struct metadata metadata;
    struct tag was; /* which gave it its Idempotency-Key */
    write_moved *done;
    void *context;
};

static void update_metadata(struct storage_job *job)
{
    const struct move *move = IBID_OWNER(job, struct move, job);

    if (move->to == WAITING)
        contents_keep_key(move->queue->queues, move->was, &job->value);
    metadata_write(move->metadata, &job->value);
}

static void on_moved(struct storage_job *job)
{
    struct move *move = IBID_OWNER(job, struct move, job);
    struct queue *queue = move->queue;
    const bool has_moved = !job->failed || (move->to == REJECTED && !job->absent);

    move->old->state = move->new->state = IDLE;
    queue->lost += job->absent;
    if (job->failed) {
        move->new->stored_as = move->old->stored_as;
    } else {
        queue->lists[move->to].bytes += (uint64_t)job->value.size - move->new->size;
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
    storage_job_clear(job);
    free(move);
}

void write_move(struct queue *queue, enum category from, enum category to, struct write *write,
                unsigned status, write_moved *done, void *context)
{
    const uint64_t number = to == WAITING ? queue->last_number + 1 : write->number;
    const struct metadata metadata = {to == WAITING ? queue->series : write->metadata.series,
                                      ibid_loop_date(queue->queues->loop), status};
    struct move *move = ibid_alloc(sizeof *move);

    *move = (struct move){.job = {.get = write_key(queue, write->stored_as, write->number),
                                  .remove = write_key(queue, write->stored_as, write->number),
                                  .put = write_key(queue, to, number),
                                  .amend = update_metadata,
                                  .done = on_moved},
                          .queue = queue,
                          .from = from,
                          .to = to,
                          .old = write,
                          .new = write_add(queue, to, number, metadata, write->size),
                          .metadata = metadata,
                          .was = {.series = write->metadata.series, .number = write->number},
                          .done = done,
                          .context = context};
    move->old->state = move->new->state = AT_DISK;
    storage_submit(&queue->queues->storage, &move->job);
}

void queue_record_rejections(struct queue *queue)
{
    IBID_LIST_EACH (write, &queue->lists[REJECTED].writes, struct write, in_list)
        if (write->state == IDLE && write->stored_as != REJECTED)
            write_move(queue, REJECTED, REJECTED, write, write->metadata.status, NULL, NULL);
}
