#include "service/dispatcher.h"

#include "format/card.h"
#include "format/compression.h"

#include <stdlib.h>

enum { MOST_WAITING = 256 };

struct dispatcher {
    struct ibid_loop *loop;
    char *repository;
    atomic_bool is_closed;

    struct ibid_list waiting;

    /* These are the worker's while there is a current submission. */
    struct submission *current;
    struct ibid_buffer body;
};

static void serve(void *context)
{
    struct dispatcher *dispatcher = context;
    struct submission *submission = dispatcher->current;
    struct reply reply = {0};

    submission->request.stop = &dispatcher->is_closed;
    if (dispatcher->is_closed)
        card_put_text(&reply.cards, "error", "the server is stopping");
    else
        server_answer(dispatcher->repository, &submission->request, &reply);

    if (submission->framing == FRAMING_SMALLEST)
        submission->framing = reply.is_dense ? FRAMING_PLAIN : FRAMING_COMPRESSED;
    if (submission->framing == FRAMING_PLAIN) {
        dispatcher->body = reply.cards;
    } else {
        blob_compress(ibid_buffer_span(&reply.cards), &dispatcher->body);
        ibid_buffer_free(&reply.cards);
    }
}

static bool have_one_caller(const struct submission *a, const struct submission *b)
{
    return strcmp(a->request.address, b->request.address) == 0;
}

/* A caller's share is three quarters of what the others leave. */
static bool share_has_room(const struct dispatcher *dispatcher, const struct submission *submission)
{
    size_t all = 0, own = 0;

    IBID_LIST_EACH (other, &dispatcher->waiting, struct submission, link) {
        all++;
        own += have_one_caller(submission, other);
    }
    return own < 3 * (MOST_WAITING - all);
}

/* Whoever has just been served goes behind all the others. */
static void move_caller_last(struct dispatcher *dispatcher)
{
    struct ibid_list own;

    ibid_list_init(&own);
    IBID_LIST_EACH (submission, &dispatcher->waiting, struct submission, link)
        if (have_one_caller(submission, dispatcher->current))
            ibid_list_append(&own, &submission->link);
    IBID_LIST_EACH (submission, &own, struct submission, link)
        ibid_list_append(&dispatcher->waiting, &submission->link);
}

static void take_next(struct dispatcher *dispatcher);

static void finish_serving(void *context)
{
    struct dispatcher *dispatcher = context;

    move_caller_last(dispatcher);
    dispatcher->current->done(dispatcher->current, ibid_buffer_span(&dispatcher->body));
    ibid_buffer_free(&dispatcher->body);
    dispatcher->current = NULL;
    take_next(dispatcher);
}

static void take_next(struct dispatcher *dispatcher)
{
    if (dispatcher->current)
        return;
    dispatcher->current = IBID_LIST_FIRST(&dispatcher->waiting, struct submission, link);
    if (dispatcher->current) {
        ibid_list_remove(&dispatcher->current->link);
        ibid_loop_work(dispatcher->loop, serve, finish_serving, dispatcher);
    } else if (dispatcher->is_closed) {
        free(dispatcher->repository);
        free(dispatcher);
    }
}

struct dispatcher *dispatcher_new(struct ibid_loop *loop, const char *repository)
{
    struct dispatcher *dispatcher = ibid_alloc(sizeof *dispatcher);

    dispatcher->loop = loop;
    dispatcher->repository = ibid_copy(ibid_span_of(repository));
    ibid_list_init(&dispatcher->waiting);
    return dispatcher;
}

bool dispatcher_submit(struct dispatcher *dispatcher, struct submission *submission)
{
    if (!share_has_room(dispatcher, submission))
        return false;
    submission->link = (struct ibid_list){0};
    ibid_list_append(&dispatcher->waiting, &submission->link);
    take_next(dispatcher);
    return true;
}

void dispatcher_close(struct dispatcher *dispatcher)
{
    dispatcher->is_closed = true;
    take_next(dispatcher);
}
