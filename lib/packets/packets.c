#include "packets/packets.h"

#include "packets/conversation.h"

#include <ctype.h>
#include <ibid/bytes.h>
#include <ibid/hash.h>
#include <stdlib.h>

#define FIRST_OPEN_PATIENCE IBID_SECOND
enum { OPENS_IN_A_DIAL = 3, MAX_PENDING = 2048, MAX_PENDING_AT_ADDRESS = 4 };

struct packet_layer {
    struct outlet outlet;

    struct ibid_table by_address;
    uint64_t seed;
    struct ibid_list conversations;
    struct ibid_list pending; /* oldest first */
    size_t pending_count;

    struct ibid_timer dialling;
    unsigned opens;
    struct secret secret;
    uint8_t nonce[PACKET_NONCE_SIZE];

    struct ibid_timer unknown_timer; /* runs from a stranger's packet until its UNKNOWN is sent */
    struct ibid_buffer stranger;
};

static uint64_t hash_address(const struct packet_layer *layer, struct ibid_span address)
{
    return ibid_hash_span(layer->seed, address);
}

#define EACH_AT(item, layer, place)                                                                          \
    IBID_TABLE_EACH (item, &(layer)->by_address, hash_address(layer, place), struct conversation,            \
                     by_address)                                                                             \
        if (ibid_span_equal(conversation_address(item), place))

static void finish(struct conversation *conversation)
{
    struct packet_layer *layer = IBID_OWNER(conversation->outlet, struct packet_layer, outlet);

    layer->pending_count -= conversation->is_pending;
    ibid_table_remove(&layer->by_address, &conversation->by_address);
    ibid_list_remove(&conversation->link);
    conversation_free(conversation);
}

static struct conversation *begin(struct packet_layer *layer, struct ibid_span address, struct seal seal)
{
    struct conversation *conversation = conversation_new(&layer->outlet, address, seal);

    ibid_table_add(&layer->by_address, &conversation->by_address, hash_address(layer, address));
    return conversation;
}

/* The caller frees it. */
static char *describe_address(struct ibid_span address)
{
    for (size_t i = 0; i < address.size; i++)
        if (!isprint((unsigned char)address.data[i]))
            return ibid_format("address %08x", (unsigned)ibid_hash_span(0, address));
    return ibid_copy(address.size ? address : IBID_SPAN("the other end of the line"));
}

/* One address has one conversation, so the other end has given up any older one there. */
static void establish(struct packet_layer *layer, struct conversation *fresh,
                      const struct secret *dialled_with)
{
    const struct ibid_span address = conversation_address(fresh);
    char *remote = describe_address(address);

    EACH_AT (other, layer, address)
        if (other != fresh && !other->is_pending)
            conversation_lose(other, "the other end has begun again");
    layer->pending_count -= fresh->is_pending;
    fresh->is_pending = false;
    ibid_list_append(&layer->conversations, &fresh->link);
    ibid_timer_stop(&layer->dialling);
    fresh->connection =
        layer->outlet.callbacks->connected(layer->outlet.context, fresh, remote, dialled_with);
    free(remote);
}

static void send_open(void *context)
{
    struct packet_layer *layer = context;
    const struct ibid_line line = line_described(layer->outlet.transport, layer->outlet.state);
    const uint64_t patience = FIRST_OPEN_PATIENCE + line_answer_time(&line);

    if (layer->opens++ == OPENS_IN_A_DIAL) {
        layer->outlet.callbacks->unanswered(layer->outlet.context);
        return;
    }
    open_write(&layer->secret, layer->nonce, &layer->outlet.packet);
    outlet_send(&layer->outlet, IBID_SPAN(""));
    ibid_timer_start(&layer->dialling,
                     layer->opens * patience + ibid_loop_random(layer->outlet.loop) % patience);
}

void packet_layer_dial(struct packet_layer *layer, const struct secret *secret)
{
    layer->secret = *secret;
    layer->opens = 0;
    ibid_random_fill(layer->nonce, sizeof layer->nonce);
    /* Its front settles which of two diallers wins, which a simulation must be able to repeat. */
    ibid_store_big(layer->nonce, ibid_loop_random(layer->outlet.loop), 2);
    send_open(layer);
}

static void receive_open(struct packet_layer *layer, const struct keyring *keyring, struct ibid_span from,
                         struct ibid_span packet)
{
    struct conversation *oldest_here = NULL;
    size_t pending_here = 0;
    uint8_t nonce[PACKET_NONCE_SIZE];
    uint8_t our_nonce[PACKET_NONCE_SIZE];
    const struct secret *secret = open_read(keyring, packet, nonce);

    if (!secret) {
        char *remote = describe_address(from);
        layer->outlet.callbacks->unknown_secret(layer->outlet.context, remote);
        free(remote);
        return;
    }
    /* When both ends dial at once, the greater nonce wins. An equal one is this end's own echo. */
    if (ibid_timer_running(&layer->dialling) && memcmp(nonce, layer->nonce, sizeof nonce) <= 0)
        return;
    EACH_AT (known, layer, from) {
        if (memcmp(known->their_nonce, nonce, sizeof nonce) == 0) {
            if (known->is_pending)
                conversation_accept(known);
            return;
        }
        if (known->is_pending && (pending_here++ == 0 || known->timer.due < oldest_here->timer.due))
            oldest_here = known;
    }
    if (pending_here == MAX_PENDING_AT_ADDRESS)
        finish(oldest_here);
    else if (layer->pending_count == MAX_PENDING)
        finish(IBID_LIST_FIRST(&layer->pending, struct conversation, link));

    ibid_random_fill(our_nonce, sizeof our_nonce);
    struct conversation *conversation = begin(layer, from, seal_make(secret, nonce, our_nonce, false));
    memcpy(conversation->their_nonce, nonce, sizeof nonce);
    memcpy(conversation->our_nonce, our_nonce, sizeof our_nonce);
    ibid_list_append(&layer->pending, &conversation->link);
    layer->pending_count++;
    conversation_accept(conversation);
}

static void receive_accept(struct packet_layer *layer, struct ibid_span from, struct ibid_span packet)
{
    struct seal seal;

    if (ibid_timer_running(&layer->dialling) && accept_read(&layer->secret, layer->nonce, packet, &seal))
        establish(layer, begin(layer, from, seal), &layer->secret);
}

static void send_unknown(void *context)
{
    struct packet_layer *layer = context;

    unknown_write(&layer->outlet.packet);
    outlet_send_uncounted(&layer->outlet, ibid_buffer_span(&layer->stranger));
}

/* Answers one stranger at a time, once the line has had time to fall quiet. */
static void answer_unknown(struct packet_layer *layer, struct ibid_span from)
{
    if (ibid_timer_running(&layer->unknown_timer))
        return;
    const struct ibid_line line = line_described(layer->outlet.transport, layer->outlet.state);
    layer->stranger.size = 0;
    ibid_buffer_add(&layer->stranger, from);
    ibid_timer_start(&layer->unknown_timer, line_answer_time(&line) / 2);
}

static void receive_flow(struct packet_layer *layer, struct ibid_span from, struct ibid_span packet)
{
    bool address_is_known = false;
    struct flow flow;

    EACH_AT (conversation, layer, from) {
        address_is_known |= conversation->connection != NULL;
        if (!conversation_reads(conversation, packet, &flow))
            continue;
        outlet_spend(&layer->outlet, packet.size);
        if (conversation->is_pending)
            establish(layer, conversation, NULL);
        conversation_receive(conversation, &flow);
        return;
    }
    if (!address_is_known)
        answer_unknown(layer, from);
}

void packet_layer_receive(struct packet_layer *layer, const struct keyring *keyring, struct ibid_span from,
                          struct ibid_span packet)
{
    if (from.size > IBID_MAX_ADDRESS || packet.size > IBID_MOST_MTU)
        return;
    switch (packet_kind(packet)) {
    case KIND_OPEN:
        receive_open(layer, keyring, from, packet);
        break;
    case KIND_ACCEPT:
        receive_accept(layer, from, packet);
        break;
    case KIND_FLOW:
        receive_flow(layer, from, packet);
        break;
    case KIND_CLOSE:
        EACH_AT (conversation, layer, from)
            if (!conversation->is_pending && close_read(&conversation->seal, packet))
                conversation_lose(conversation, "closed by the other end");
        break;
    case KIND_UNKNOWN:
        EACH_AT (conversation, layer, from)
            conversation_doubt(conversation);
        break;
    case KIND_NONE:
        break;
    }
}

struct packet_layer *packet_layer_new(struct ibid_loop *loop, const struct ibid_transport *transport,
                                      void *state, const struct packet_callbacks *callbacks, void *context)
{
    struct packet_layer *layer = ibid_alloc(sizeof *layer);

    layer->outlet = (struct outlet){.loop = loop,
                                    .transport = transport,
                                    .state = state,
                                    .callbacks = callbacks,
                                    .context = context,
                                    .finished = finish};
    ibid_random_fill(&layer->seed, sizeof layer->seed);
    ibid_list_init(&layer->conversations);
    ibid_list_init(&layer->pending);
    ibid_timer_init(&layer->dialling, loop, send_open, layer);
    ibid_timer_init(&layer->unknown_timer, loop, send_unknown, layer);
    return layer;
}

void packet_layer_free(struct packet_layer *layer)
{
    if (!layer)
        return;
    IBID_LIST_EACH (conversation, &layer->conversations, struct conversation, link)
        finish(conversation);
    IBID_LIST_EACH (conversation, &layer->pending, struct conversation, link)
        finish(conversation);
    ibid_timer_stop(&layer->dialling);
    ibid_timer_stop(&layer->unknown_timer);
    ibid_table_free(&layer->by_address);
    ibid_buffer_free(&layer->outlet.packet);
    ibid_buffer_free(&layer->stranger);
    free(layer);
}

bool packet_layer_is_drained(const struct packet_layer *layer)
{
    IBID_LIST_EACH (conversation, &layer->conversations, struct conversation, link)
        if (conversation->connection && !sender_is_idle(&conversation->sender))
            return false;
    return true;
}

const struct ibid_transport packet_channels = {
    .credit = conversation_credit,
    .write = conversation_write,
    .hang_up = conversation_hang_up,
};
