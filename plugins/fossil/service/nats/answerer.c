#include "service/nats/answerer.h"

#include "format/card.h"
#include "format/compression.h"
#include "format/limits.h"
#include "service/nats/channel.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_EXCHANGES = 64,
    MAX_HELD = MAX_MESSAGE_SIZE, /* a request or reply is taken on only while no more than this is held */
};

/* One request, from its first message until its reply has gone. */
struct exchange {
    struct answerer *answerer; /* NULL once it has been dropped, and only waits for the dispatcher */
    struct ibid_list link;
    struct channel channel;
    struct submission submission;
    bool takes_pieces; /* it came from an inbox. Any other client gets one plain message */
    bool is_submitted;
};

static void drop(struct exchange *exchange)
{
    ibid_list_remove(&exchange->link);
    exchange->answerer = NULL;
    channel_close(&exchange->channel);
    if (exchange->is_submitted)
        return;
    channel_free(&exchange->channel);
    free(exchange);
}

static void reply_plainly(const struct exchange *exchange, struct ibid_span body)
{
    endpoint_send(exchange->answerer->endpoint, exchange->channel.far.text, NULL, IBID_SPAN(""), body);
}

static void reply_with_error(const struct exchange *exchange, const char *text)
{
    struct ibid_buffer cards = {0};
    struct ibid_buffer body = {0};

    card_put_text(&cards, "error", text);
    blob_compress(ibid_buffer_span(&cards), &body);
    reply_plainly(exchange, ibid_buffer_span(&body));
    ibid_buffer_free(&cards);
    ibid_buffer_free(&body);
}

static void refuse(struct exchange *exchange)
{
    if (exchange->takes_pieces)
        channel_refuse(exchange->answerer->endpoint, exchange->channel.far.text);
    else
        reply_with_error(exchange, "the hub is busy");
    drop(exchange);
}

static bool has_room(const struct answerer *answerer)
{
    size_t count = 0;
    size_t held = 0;

    IBID_LIST_EACH (exchange, &answerer->exchanges, struct exchange, link) {
        held += MAX(exchange->channel.expected, exchange->channel.incoming.size) +
                exchange->channel.outgoing.size;
        count++;
    }
    return count <= MAX_EXCHANGES && held <= MAX_HELD;
}

static void on_served(struct submission *submission, struct ibid_span body)
{
    struct exchange *exchange = IBID_OWNER(submission, struct exchange, submission);

    exchange->is_submitted = false;
    ibid_buffer_free(&exchange->channel.incoming);
    exchange->channel.expected = 0;
    if (!exchange->answerer) {
        drop(exchange);
    } else if (!exchange->takes_pieces) {
        if (body.size <= exchange->answerer->endpoint->max_payload)
            reply_plainly(exchange, body);
        else
            reply_with_error(exchange, "the reply is larger than the NATS server's max_payload");
        drop(exchange);
    } else if (has_room(exchange->answerer)) {
        channel_send(&exchange->channel, body);
    } else {
        refuse(exchange);
    }
}

static void serve(struct exchange *exchange, size_t budget, enum framing framing)
{
    exchange->submission = (struct submission){
        .request = {.body = ibid_buffer_span(&exchange->channel.incoming),
                    .address = "nats",
                    .budget = budget},
        .framing = framing,
        .done = on_served,
    };
    exchange->is_submitted = dispatcher_submit(exchange->answerer->dispatcher, &exchange->submission);
    if (!exchange->is_submitted)
        refuse(exchange);
    else if (exchange->takes_pieces)
        channel_keep_waiting(&exchange->channel);
}

static void on_news(struct channel *channel, enum channel_news news, const char *why)
{
    struct exchange *exchange = IBID_OWNER(channel, struct exchange, channel);

    if (news == CHANNEL_ARRIVED && channel->outgoing.size == 0) {
        serve(exchange, USUAL_REPLY_BUDGET, FRAMING_SMALLEST);
        return;
    }
    if (news == CHANNEL_BROKEN)
        ibid_log(IBID_INFO, "fossil: dropped a request over NATS: %s", why);
    drop(exchange);
}

void answerer_take(struct answerer *answerer, const struct ibid_nats_message *request)
{
    struct exchange *exchange = ibid_alloc(sizeof *exchange);
    struct peer_id sender;

    exchange->answerer = answerer;
    exchange->takes_pieces = peer_id_of_inbox(&sender, request->reply);
    channel_open(&exchange->channel, answerer->endpoint, request->reply, on_news);
    ibid_list_append(&answerer->exchanges, &exchange->link);

    if (!has_room(answerer)) {
        refuse(exchange);
    } else if (exchange->takes_pieces) {
        channel_take(&exchange->channel, request);
    } else {
        channel_close(&exchange->channel);
        ibid_buffer_add(&exchange->channel.incoming, request->body);
        /* The last artifact may pass the budget, so most of the room is left for that. */
        serve(exchange, MIN(answerer->endpoint->max_payload / 4, USUAL_REPLY_BUDGET), FRAMING_COMPRESSED);
    }
}

void answerer_init(struct answerer *answerer, struct endpoint *endpoint, struct dispatcher *dispatcher)
{
    *answerer = (struct answerer){.endpoint = endpoint, .dispatcher = dispatcher};
    ibid_list_init(&answerer->exchanges);
}

void answerer_close(struct answerer *answerer)
{
    IBID_LIST_EACH (exchange, &answerer->exchanges, struct exchange, link)
        drop(exchange);
}
