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
    size_t waiting_count;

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

static void take_next(struct desk *desk);

static void hand_back(void *context)
{
    struct desk *desk = context;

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
        desk->waiting_count--;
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
    if (desk->waiting_count == MOST_WAITING)
        return false;
    ticket->link = (struct ibid_list){0};
    ibid_list_append(&desk->waiting, &ticket->link);
    desk->waiting_count++;
    take_next(desk);
    return true;
}

void desk_close(struct desk *desk)
{
    desk->is_closed = true;
    take_next(desk);
}
