/* `ibid queue ...`, as the running node carries it out. */
#include "dispatch.h"
#include "record.h"
#include "redact.h"
#include "runtime/runtime.h"

#include <inttypes.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* A command that waits for the disk. */
struct chore {
    struct ibid_command *command;
    struct queue *queue;
    struct vault_job job;
    size_t pending, done;
    struct ibid_error failure;
};

static void succeed(struct ibid_command *command, struct ibid_buffer *output)
{
    ibid_command_say(command, IBID_CHANNEL_OUTPUT, ibid_buffer_span(output));
    ibid_buffer_free(output);
    ibid_command_finish(command, EXIT_SUCCESS);
}

static void fail(struct ibid_command *command, const char *why)
{
    ibid_command_say(command, IBID_CHANNEL_PROBLEM, ibid_span_of(why));
    ibid_command_finish(command, EXIT_FAILURE);
}

static void report(struct ibid_command *command, const char *verb, size_t count)
{
    struct ibid_buffer out = {0};

    ibid_buffer_printf(&out, "%s %zu write%s\n", verb, count, count == 1 ? "" : "s");
    succeed(command, &out);
}

static void list_queue(const struct queue *queue, struct ibid_buffer *out)
{
    ibid_buffer_printf(out, "%s: %zu waiting (%" PRIu64 " bytes), %zu rejected%s\n", queue->name,
                       queue->piles[WAITING].count, queue->piles[WAITING].bytes, queue->piles[REJECTED].count,
                       queue_pipeline(queue) ? "" : "; no pipeline has this queue");
    IBID_LIST_EACH (write, &queue->piles[REJECTED].writes, struct write, on_shelf) {
        if (write->summary)
            ibid_buffer_printf(out, "%8" PRIu64 "  %s  %3u  %s\n", write->number,
                               ibid_date_spell(write->label.time).text, write->label.status, write->summary);
    }
}

static void list(const struct queues *queues, struct ibid_command *command)
{
    struct ibid_buffer out = {0};

    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        list_queue(queue, &out);
    if (!out.size)
        ibid_buffer_add(&out, IBID_SPAN("this node has no queue\n"));
    succeed(command, &out);
}

/* A client's bytes must not be able to drive the terminal. */
static void add_tamed(struct ibid_buffer *out, struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        if ((c < ' ' && c != '\n' && c != '\t') || c > '~')
            ibid_buffer_printf(out, "\\x%02x", c);
        else
            ibid_buffer_add_byte(out, c);
    }
}

static void describe(const struct message *request, struct ibid_buffer *out)
{
    struct ibid_buffer shown = {0};

    redact_request(request, &shown);
    add_tamed(out, ibid_buffer_span(&shown));
    ibid_buffer_add_byte(out, '\n');
    ibid_buffer_free(&shown);
}

static void on_fetched(struct vault_job *job)
{
    struct chore *chore = IBID_OWNER(job, struct chore, job);
    struct contents contents = {0};
    struct ibid_buffer out = {0};

    if (job->failed) {
        fail(chore->command, job->error.text);
    } else if (contents_read(chore->queue->queues, ibid_buffer_span(&job->value), &contents)) {
        describe(&contents.request, &out);
        succeed(chore->command, &out);
    } else {
        fail(chore->command, "the write cannot be read with this key");
    }
    ibid_buffer_free(&contents.plain);
    vault_job_clear(job);
    free(chore);
}

static struct chore *chore_new(struct queue *queue, struct ibid_command *command)
{
    struct chore *chore = ibid_alloc(sizeof *chore);

    chore->command = command;
    chore->queue = queue;
    return chore;
}

/* Writes are numbered from 1. */
enum { EVERY = 0 };

static bool is_chosen(const struct write *write, uint64_t choice)
{
    return write->state == IDLE && (choice == EVERY || write->number == choice);
}

/* NULL if the shelf has none of that number. */
static const struct write *find(const struct queue *queue, enum shelf shelf, uint64_t number)
{
    IBID_LIST_EACH (write, &queue->piles[shelf].writes, struct write, on_shelf)
        if (write->number == number)
            return write;
    return NULL;
}

static void show(struct queue *queue, struct ibid_command *command, uint64_t number)
{
    const struct write *rejected = find(queue, REJECTED, number);
    struct chore *chore = chore_new(queue, command);

    chore->job.get = write_key(queue, rejected ? rejected->stored_on : WAITING, number);
    chore->job.done = on_fetched;
    vault_submit(&queue->queues->vault, &chore->job);
}

static void conclude_retry(struct chore *chore)
{
    if (--chore->pending)
        return;
    if (chore->failure.text[0])
        fail(chore->command, chore->failure.text);
    else
        report(chore->command, "queued", chore->done);
    free(chore);
}

static void on_requeued(struct queue *queue, void *context, const char *failure)
{
    struct chore *chore = context;

    if (failure)
        ibid_fail(&chore->failure, "a write is not queued again: %s", failure);
    chore->done += !failure;
    conclude_retry(chore);
    dispatch(queue);
}

static void retry(struct queue *queue, struct ibid_command *command, uint64_t choice)
{
    struct chore *chore = chore_new(queue, command);

    chore->pending = 1;
    IBID_LIST_EACH (write, &queue->piles[REJECTED].writes, struct write, on_shelf) {
        if (is_chosen(write, choice)) {
            chore->pending++;
            write_move(queue, REJECTED, WAITING, write, 0, on_requeued, chore);
        }
    }
    conclude_retry(chore);
}

static void on_discarded(struct vault_job *job)
{
    struct chore *chore = IBID_OWNER(job, struct chore, job);

    if (job->vault->unremoved.size)
        ibid_command_say(chore->command, IBID_CHANNEL_NOTE,
                         IBID_SPAN("the disk has yet to record this, so a restart now would undo it"));
    report(chore->command, "discarded", chore->done);
    free(chore);
}

static void discard(struct queue *queue, struct ibid_command *command, enum shelf shelf, uint64_t choice)
{
    struct chore *chore = chore_new(queue, command);

    IBID_LIST_EACH (write, &queue->piles[shelf].writes, struct write, on_shelf) {
        if (is_chosen(write, choice) && !write->client) {
            write_remove(queue, shelf, write);
            chore->done++;
        }
    }
    ibid_log(IBID_INFO, "queue %s: %zu writes are discarded by command", queue->name, chore->done);
    if (shelf == WAITING)
        queue->strikes = 0;
    dispatch(queue);
    /* An empty job, which ends when the removals have. */
    chore->job.done = on_discarded;
    vault_submit(&queue->queues->vault, &chore->job);
}

static void obey(void *state, struct ibid_command *command)
{
    const struct ibid_span verb = ibid_span_of(command->words[0]);

    if (command->word_count == 1 && ibid_span_is(verb, "list")) {
        list(state, command);
        return;
    }
    const struct ibid_span which = ibid_span_of(command->word_count == 3 ? command->words[2] : NULL);
    const bool shows = ibid_span_is(verb, "show"), discards = ibid_span_is(verb, "discard");
    const bool discards_waiting = discards && ibid_span_is(which, "waiting");
    uint64_t choice = EVERY;
    const bool names_one = ibid_span_to_number(which, &choice) && choice != EVERY;
    if (!(shows || discards || ibid_span_is(verb, "retry")) ||
        !(names_one || discards_waiting || (!shows && ibid_span_is(which, "rejected")))) {
        ibid_command_finish(command, EXIT_USAGE);
        return;
    }
    struct queue *queue = queue_find(state, ibid_span_of(command->words[1]));
    if (!queue)
        fail(command, "there is no queue of that name; see `ibid queue list`");
    else if (names_one && !find(queue, REJECTED, choice) && !(shows && find(queue, WAITING, choice)))
        fail(command, "the queue has no rejected write of that number; see `ibid queue list`");
    else if (shows)
        show(queue, command, choice);
    else if (discards)
        discard(queue, command, discards_waiting ? WAITING : REJECTED, names_one ? choice : EVERY);
    else
        retry(queue, command, names_one ? choice : EVERY);
}

const struct ibid_service queue_commands = {
    .name = "queue",
    .summary = "List the queues and their rejected writes, and show, retry or discard those",
    .usage = "list -c FILE\n"
             "show -c FILE QUEUE NUMBER\n"
             "retry -c FILE QUEUE NUMBER|rejected\n"
             "discard -c FILE QUEUE NUMBER|rejected|waiting",
    .command = obey,
};
