#include "service/nats/channel.h"

#include "format/limits.h"

#include <stdio.h>
#include <sys/param.h>

#define LONGEST_SILENCE (5 * IBID_SECOND)

enum {
    LARGEST_PIECE = 4 << 10, /* small enough to show progress at 2,400 bits a second */
    WINDOW = 256 << 10,
    HEAD_SIZE = 32,
};

static void say(struct channel *channel, struct ibid_span head, struct ibid_span body)
{
    endpoint_send(channel->endpoint, channel->far.text, channel->inbox.address.text, head, body);
}

static void say_number(struct channel *channel, const char *word, size_t number, struct ibid_span bytes)
{
    char head[HEAD_SIZE];

    snprintf(head, sizeof head, "%s %zu%s", word, number, bytes.size ? "\n" : "");
    say(channel, ibid_span_of(head), bytes);
}

static void expect_progress(struct channel *channel)
{
    ibid_timer_start(&channel->timer, channel->endpoint->timeout);
}

static void break_off(struct channel *channel, const char *why)
{
    channel->tell(channel, CHANNEL_BROKEN, why);
}

static void finish_sending(struct channel *channel)
{
    ibid_buffer_free(&channel->outgoing);
    channel->tell(channel, CHANNEL_DELIVERED, NULL);
}

static void begin_sending(struct channel *channel)
{
    const size_t size = channel->outgoing.size;

    expect_progress(channel);
    if (size > channel->endpoint->max_payload || (channel->far_is_ibid && size > LARGEST_PIECE)) {
        say_number(channel, "pieces", size, IBID_SPAN(""));
        return;
    }
    say(channel, IBID_SPAN(""), ibid_buffer_span(&channel->outgoing));
    finish_sending(channel);
}

static void take_have(struct channel *channel, size_t count)
{
    const struct ibid_buffer *all = &channel->outgoing;
    const size_t piece_size = MIN(LARGEST_PIECE, channel->endpoint->max_payload - HEAD_SIZE);

    if (all->size == 0 || count > channel->sent) {
        break_off(channel, "the other end claims a piece that was not sent");
        return;
    }
    while (channel->sent < MIN(all->size, count + WINDOW)) {
        const struct ibid_span piece =
            ibid_span(all->data + channel->sent, MIN(piece_size, all->size - channel->sent));
        say_number(channel, "piece", channel->sent, piece);
        channel->sent += piece.size;
    }
    if (count == all->size)
        finish_sending(channel);
}

static void take_offer(struct channel *channel, uint64_t size)
{
    if (size == 0 || size > MAX_MESSAGE_SIZE || channel->expected) {
        break_off(channel, "the other end offers a message that is empty, too large or its second");
        return;
    }
    channel->expected = size;
    say_number(channel, "have", 0, IBID_SPAN(""));
}

static void take_piece(struct channel *channel, uint64_t offset, struct ibid_span piece)
{
    struct ibid_buffer *all = &channel->incoming;

    if (offset != all->size || piece.size == 0 || offset + piece.size > channel->expected) {
        break_off(channel, "a piece of a message was lost");
        return;
    }
    ibid_buffer_add(all, piece);
    if (all->size == channel->expected || all->size / LARGEST_PIECE != offset / LARGEST_PIECE)
        say_number(channel, "have", all->size, IBID_SPAN(""));
    if (all->size == channel->expected)
        channel->tell(channel, CHANNEL_ARRIVED, NULL);
}

static void take_whole(struct channel *channel, struct ibid_span body)
{
    channel->incoming.size = 0;
    ibid_buffer_add(&channel->incoming, body);
    channel->tell(channel, CHANNEL_ARRIVED, NULL);
}

static void set_far(struct channel *channel, struct ibid_span far)
{
    snprintf(channel->far.text, sizeof channel->far.text, "%.*s", IBID_SPAN_ARGS(far));
    channel->far_is_ibid = peer_id_of_inbox(&(struct peer_id){0}, far);
}

void channel_take(struct channel *channel, const struct ibid_nats_message *message)
{
    struct ibid_span rest = message->body;
    struct ibid_span line;
    struct ibid_span word;
    uint64_t number = 0;

    if (!ibid_span_cut(&rest, '\n', &line)) {
        channel->tell(channel, CHANNEL_UNHEARD, "no hub answers for this project and prefix");
        return;
    }
    if (channel->is_working)
        return;
    if (message->reply.size)
        set_far(channel, message->reply);
    expect_progress(channel);

    ibid_span_cut(&line, ' ', &word);
    const bool has_number = ibid_span_to_number(line, &number);
    if (has_number && ibid_span_is(word, "pieces"))
        take_offer(channel, number);
    else if (has_number && ibid_span_is(word, "have"))
        take_have(channel, number);
    else if (has_number && ibid_span_is(word, "piece"))
        take_piece(channel, number, rest);
    else if (ibid_span_is(message->body, "busy"))
        break_off(channel, "the hub is busy");
    else if (!ibid_span_is(message->body, "wait"))
        take_whole(channel, message->body);
}

void channel_send(struct channel *channel, struct ibid_span body)
{
    ibid_buffer_add(&channel->outgoing, body);
    channel->is_working = false;
    channel->awaits_connection = channel->endpoint->max_payload == 0;
    if (!channel->awaits_connection)
        begin_sending(channel);
}

void channel_keep_waiting(struct channel *channel)
{
    channel->is_working = true;
    ibid_timer_start(&channel->timer, MIN(channel->endpoint->timeout / 3, LONGEST_SILENCE));
}

void channel_refuse(struct endpoint *endpoint, const char *far)
{
    endpoint_send(endpoint, far, NULL, IBID_SPAN(""), IBID_SPAN("busy"));
}

static void on_timer(void *context)
{
    struct channel *channel = context;

    if (!channel->is_working) {
        break_off(channel, "nothing came from the other end within the timeout");
        return;
    }
    say(channel, IBID_SPAN(""), IBID_SPAN("wait"));
    channel_keep_waiting(channel);
}

static void on_connected(struct inbox *inbox)
{
    struct channel *channel = IBID_OWNER(inbox, struct channel, inbox);

    if (!channel->awaits_connection)
        return;
    channel->awaits_connection = false;
    begin_sending(channel);
}

static void on_received(struct inbox *inbox, const struct ibid_nats_message *message)
{
    channel_take(IBID_OWNER(inbox, struct channel, inbox), message);
}

static void on_lost(struct inbox *inbox, const char *why)
{
    struct channel *channel = IBID_OWNER(inbox, struct channel, inbox);

    channel->tell(channel, CHANNEL_UNHEARD, why);
}

void channel_open(struct channel *channel, struct endpoint *endpoint, struct ibid_span far,
                  void (*tell)(struct channel *channel, enum channel_news news, const char *why))
{
    *channel = (struct channel){
        .endpoint = endpoint,
        .tell = tell,
        .inbox = {.connected = on_connected, .received = on_received, .lost = on_lost},
    };
    set_far(channel, far);
    inbox_open(&channel->inbox, endpoint);
    ibid_timer_init(&channel->timer, endpoint->loop, on_timer, channel);
}

void channel_close(struct channel *channel)
{
    inbox_close(&channel->inbox);
    ibid_timer_stop(&channel->timer);
    ibid_buffer_free(&channel->outgoing);
}

void channel_free(struct channel *channel)
{
    channel_close(channel);
    ibid_buffer_free(&channel->incoming);
    *channel = (struct channel){0};
}
