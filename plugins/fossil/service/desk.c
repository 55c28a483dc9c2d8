#include "service/desk.h"

#include "format/card.h"
#include "format/squeeze.h"

#include <stdlib.h>

enum { MOST_WAITING = 256 };

struct desk {
    struct ibid_loop *loop;
    char *repository;
    void (*changed)(void *context);
    void *context;
    atomic_bool is_closed;

    struct ibid_list waiting;

    /* These are the worker's while there is a ticket in hand. */
    struct ticket *in_hand;
    struct ibid_buffer body;
    bool has_stored;
};

static void serve(void *context)
{
    struct desk *desk = context;
    struct ticket *ticket = desk->in_hand;
    struct reply reply = {0};
    const struct tally *tally = &reply.tally;

    ticket->request.stop = &desk->is_closed;
    if (desk->is_closed)
        card_put_text(&reply.cards, "error", "the server is stopping");
    else
        server_answer(desk->repository, &ticket->request, &reply);
    desk->has_stored = tally->artifacts.received || tally->unversioned.received || tally->rows.received ||
                       tally->settings.received;

    if (ticket->framing == FRAMING_SMALLEST)
        ticket->framing = reply.is_dense ? FRAMING_PLAIN : FRAMING_SQUEEZED;
    if (ticket->framing == FRAMING_PLAIN) {
        desk->body = reply.cards;
    } else {
        squeeze(ibid_buffer_span(&reply.cards), &desk->body);
        ibid_buffer_free(&reply.cards);
    }
}

static bool have_one_caller(const struct ticket *a, const struct ticket *b)
{
    return strcmp(a->request.address, b->request.address) == 0;
}

/* A caller's share is three quarters of what the others leave. */
static bool share_has_room(const struct desk *desk, const struct ticket *ticket)
{
    size_t all = 0, own = 0;

    IBID_LIST_EACH (other, &desk->waiting, struct ticket, link) {
        all++;
        own += have_one_caller(ticket, other);
    }
    return own < 3 * (MOST_WAITING - all);
}

/* Whoever has just been served goes behind all the others. */
static void end_turn(struct desk *desk)
{
    struct ibid_list own;

    ibid_list_init(&own);
    IBID_LIST_EACH (ticket, &desk->waiting, struct ticket, link)
        if (have_one_caller(ticket, desk->in_hand))
            ibid_list_append(&own, &ticket->link);
    IBID_LIST_EACH (ticket, &own, struct ticket, link)
        ibid_list_append(&desk->waiting, &ticket->link);
}

static void take_next(struct desk *desk);

static void hand_back(void *context)
{
    struct desk *desk = context;

    end_turn(desk);
    desk->in_hand->done(desk->in_hand, ibid_buffer_span(&desk->body));
    ibid_buffer_free(&desk->body);
    if (desk->has_stored && !desk->is_closed && desk->changed)
        desk->changed(desk->context);
    desk->in_hand = NULL;
    take_next(desk);
}

static void take_next(struct desk *desk)
{
    if (desk->in_hand)
        return;
    desk->in_hand = IBID_LIST_FIRST(&desk->waiting, struct ticket, link);
    if (desk->in_hand) {
        ibid_list_remove(&desk->in_hand->link);
        ibid_loop_work(desk->loop, serve, hand_back, desk);
    } else if (desk->is_closed) {
        free(desk->repository);
        free(desk);
    }
}

struct desk *desk_new(struct ibid_loop *loop, const char *repository, void (*changed)(void *context),
                      void *context)
{
    struct desk *desk = ibid_alloc(sizeof *desk);

    desk->loop = loop;
    desk->repository = ibid_copy(ibid_span_of(repository));
    desk->changed = changed;
    desk->context = context;
    ibid_list_init(&desk->waiting);
    return desk;
}

bool desk_submit(struct desk *desk, struct ticket *ticket)
{
    if (!share_has_room(desk, ticket))
        return false;
    ticket->link = (struct ibid_list){0};
    ibid_list_append(&desk->waiting, &ticket->link);
    take_next(desk);
    return true;
}

void desk_close(struct desk *desk)
{
    desk->is_closed = true;
    take_next(desk);
}
