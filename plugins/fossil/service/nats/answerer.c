#include "service/nats/answerer.h"

#include "format/card.h"
#include "format/limits.h"
#include "format/squeeze.h"
#include "service/nats/channel.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_ERRANDS = 64,
    MAX_HELD = MAX_MESSAGE_SIZE, /* a request or reply is taken on only while no more than this is held */
};

/* One request, from its first message until its reply has gone. */
struct errand {
    struct answerer *answerer; /* NULL once it has been dropped, and only waits for the desk */
    struct ibid_list link;
    struct channel channel;
    struct ticket ticket;
    bool takes_pieces; /* it came from a mailbox. Any other client gets one plain message */
    bool is_at_desk;
};

static void drop(struct errand *errand)
{
    ibid_list_remove(&errand->link);
    errand->answerer = NULL;
    channel_close(&errand->channel);
    if (errand->is_at_desk)
        return;
    channel_free(&errand->channel);
    free(errand);
}

static void reply_plainly(const struct errand *errand, struct ibid_span body)
{
    post_send(errand->answerer->post, errand->channel.far.text, NULL, IBID_SPAN(""), body);
}

static void reply_with_error(const struct errand *errand, const char *text)
{
    struct ibid_buffer cards = {0};
    struct ibid_buffer body = {0};

    card_put_text(&cards, "error", text);
    squeeze(ibid_buffer_span(&cards), &body);
    reply_plainly(errand, ibid_buffer_span(&body));
    ibid_buffer_free(&cards);
    ibid_buffer_free(&body);
}

static void refuse(struct errand *errand)
{
    if (errand->takes_pieces)
        channel_refuse(errand->answerer->post, errand->channel.far.text);
    else
        reply_with_error(errand, "the hub is busy");
    drop(errand);
}

static bool has_room(const struct answerer *answerer)
{
    size_t count = 0;
    size_t held = 0;

    IBID_LIST_EACH (errand, &answerer->errands, struct errand, link) {
        held += MAX(errand->channel.expected, errand->channel.incoming.size) + errand->channel.outgoing.size;
        count++;
    }
    return count <= MAX_ERRANDS && held <= MAX_HELD;
}

static void on_served(struct ticket *ticket, struct ibid_span body)
{
    struct errand *errand = IBID_OWNER(ticket, struct errand, ticket);

    errand->is_at_desk = false;
    ibid_buffer_free(&errand->channel.incoming);
    errand->channel.expected = 0;
    if (!errand->answerer) {
        drop(errand);
    } else if (!errand->takes_pieces) {
        if (body.size <= errand->answerer->post->max_payload)
            reply_plainly(errand, body);
        else
            reply_with_error(errand, "the reply is larger than the NATS server's max_payload");
        drop(errand);
    } else if (has_room(errand->answerer)) {
        channel_send(&errand->channel, body);
    } else {
        refuse(errand);
    }
}

static void serve(struct errand *errand, size_t budget, enum framing framing)
{
    errand->ticket = (struct ticket){
        .request = {.body = ibid_buffer_span(&errand->channel.incoming), .address = "nats", .budget = budget},
        .framing = framing,
        .done = on_served,
    };
    errand->is_at_desk = desk_submit(errand->answerer->desk, &errand->ticket);
    if (!errand->is_at_desk)
        refuse(errand);
    else if (errand->takes_pieces)
        channel_keep_waiting(&errand->channel);
}

static void on_news(struct channel *channel, enum channel_news news, const char *why)
{
    struct errand *errand = IBID_OWNER(channel, struct errand, channel);

    if (news == CHANNEL_ARRIVED && channel->outgoing.size == 0) {
        serve(errand, USUAL_REPLY_BUDGET, FRAMING_SMALLEST);
        return;
    }
    if (news == CHANNEL_BROKEN)
        ibid_log(IBID_INFO, "fossil: dropped a request over NATS: %s", why);
    drop(errand);
}

void answerer_take(struct answerer *answerer, const struct ibid_nats_message *request)
{
    struct errand *errand = ibid_alloc(sizeof *errand);
    struct peer_id sender;

    errand->answerer = answerer;
    errand->takes_pieces = peer_id_of_mailbox(&sender, request->reply);
    channel_open(&errand->channel, answerer->post, request->reply, on_news);
    ibid_list_append(&answerer->errands, &errand->link);

    if (!has_room(answerer)) {
        refuse(errand);
    } else if (errand->takes_pieces) {
        channel_take(&errand->channel, request);
    } else {
        channel_close(&errand->channel);
        ibid_buffer_add(&errand->channel.incoming, request->body);
        /* The last artifact may pass the budget, so most of the room is left for that. */
        serve(errand, MIN(answerer->post->max_payload / 4, USUAL_REPLY_BUDGET), FRAMING_SQUEEZED);
    }
}

void answerer_init(struct answerer *answerer, struct post *post, struct desk *desk)
{
    *answerer = (struct answerer){.post = post, .desk = desk};
    ibid_list_init(&answerer->errands);
}

void answerer_close(struct answerer *answerer)
{
    IBID_LIST_EACH (errand, &answerer->errands, struct errand, link)
        drop(errand);
}
