#include "packets/conversation.h"

#include <stdlib.h>
#include <sys/param.h>

/* Timeouts in a row that end a conversation which is doubted, or which is only sending its last words. Any
 * other is left to the link's `dead_after`. */
enum { FINAL_TIMEOUTS = 3, PENDING_PATIENCES = 30 };

static uint64_t now_of(const struct conversation *conversation)
{
    return ibid_loop_now(conversation->outlet->loop);
}

void outlet_spend(const struct outlet *outlet, size_t size)
{
    outlet->callbacks->count(outlet->context,
                             size + line_described(outlet->transport, outlet->state).overhead);
}

size_t outlet_send(struct outlet *outlet, struct ibid_span address)
{
    outlet_spend(outlet, outlet->packet.size);
    return outlet_send_uncounted(outlet, address);
}

size_t outlet_send_uncounted(struct outlet *outlet, struct ibid_span address)
{
    const struct ibid_span packet = ibid_buffer_span(&outlet->packet);

    outlet->transport->send(outlet->state, address, packet);
    outlet->packet.size = 0;
    return packet.size;
}

/* Two ends that collided must not try again in step. */
static uint64_t patience_for_answer(struct conversation *conversation)
{
    const uint64_t spread = line_answer_time(&conversation->air.line)
                            << MIN(conversation->sender.timeouts, 2);
    return sender_patience(&conversation->sender) +
           ibid_loop_random(conversation->outlet->loop) % (spread + 1);
}

static void send_flow(struct conversation *conversation, struct segment *segment)
{
    struct sender *sender = &conversation->sender;
    struct air *air = &conversation->air;
    struct flow flow = {.has_segment = segment != NULL,
                        .more = sender_has_more(sender) || conversation->starved};
    uint8_t map[SEGMENT_WINDOW / 8];

    if (segment) {
        flow.number = segment->number;
        flow.data = ibid_span(segment->data, segment->size);
    }
    flow.to_follow = air_to_follow(air, sender_ready(sender));
    receiver_acknowledge(&conversation->receiver, air->line.mtu - SEGMENT_OVERHEAD - flow.data.size, map,
                         &flow);
    flow_write(&conversation->seal, &flow, &conversation->outlet->packet);
    air_note_sent(air, &flow, outlet_send(conversation->outlet, conversation_address(conversation)),
                  now_of(conversation), air->line.half_duplex ? patience_for_answer(conversation) : 0);
    if (segment)
        sender_note_sent(sender, segment, air->busy_until);
}

/* Returns false if there is nothing to send. */
static bool send_next(struct conversation *conversation)
{
    const struct receiver *receiver = &conversation->receiver;
    const bool is_owed = receiver->acknowledge_at <= now_of(conversation);
    /* A full segment has no room for a map, so that goes ahead by itself. */
    const bool map_goes_first =
        is_owed && !ibid_list_empty(&receiver->early) && sender_ready(&conversation->sender) > 1;
    struct segment *segment = map_goes_first ? NULL : sender_next(&conversation->sender);

    if (segment || is_owed)
        send_flow(conversation, segment);
    return segment || is_owed;
}

static void wake_at(struct conversation *conversation, uint64_t time)
{
    const uint64_t now = now_of(conversation);

    if (time == UINT64_MAX)
        ibid_timer_stop(&conversation->timer);
    else
        ibid_timer_start(&conversation->timer, MAX(time, now) - now);
}

static void pump_pending(struct conversation *conversation)
{
    if (!conversation->owes_accept) {
        conversation->outlet->finished(conversation);
        return;
    }
    conversation->owes_accept = false;
    accept_write(&conversation->seal, conversation->our_nonce, &conversation->outlet->packet);
    outlet_send_uncounted(conversation->outlet, conversation_address(conversation));
    ibid_timer_start(&conversation->timer, PENDING_PATIENCES * sender_patience(&conversation->sender));
}

static void pump(void *context)
{
    struct conversation *conversation = context;
    struct sender *sender = &conversation->sender;
    const uint64_t now = now_of(conversation);

    if (conversation->is_pending) {
        pump_pending(conversation);
        return;
    }
    if (MAX(sender_deadline(sender), air_free_at(&conversation->air)) <= now) {
        if (conversation->doubted && sender->timeouts >= FINAL_TIMEOUTS)
            conversation_lose(conversation, "the other end has restarted");
        sender_probe(sender);
    }
    if (conversation->hung_up &&
        (conversation->lost || sender_is_idle(sender) || sender->timeouts > FINAL_TIMEOUTS)) {
        conversation->outlet->finished(conversation);
        return;
    }
    if (conversation->lost)
        return;
    while (air_free_at(&conversation->air) <= now && send_next(conversation))
        continue;
    if (conversation->starved && conversation->connection && sender_credit(sender)) {
        conversation->starved = false;
        conversation->outlet->callbacks->writable(conversation->connection);
    }
    const uint64_t wanted =
        sender_ready(sender) ? now : MIN(sender_deadline(sender), conversation->receiver.acknowledge_at);
    wake_at(conversation, MAX(wanted, air_free_at(&conversation->air)));
}

struct conversation *conversation_new(struct outlet *outlet, struct ibid_span address, struct seal seal)
{
    struct conversation *conversation = ibid_alloc(sizeof *conversation);

    conversation->outlet = outlet;
    if (address.size)
        memcpy(conversation->address, address.data, address.size);
    conversation->address_size = address.size;
    conversation->seal = seal;
    conversation->air.line = line_described(outlet->transport, outlet->state);
    conversation->air.quiet_until = now_of(conversation) + conversation->air.line.turnaround;
    sender_init(&conversation->sender, &conversation->air.line);
    receiver_init(&conversation->receiver, &conversation->air.line);
    ibid_timer_init(&conversation->timer, outlet->loop, pump, conversation);
    ibid_task_init(&conversation->pump, outlet->loop, pump, conversation);
    return conversation;
}

void conversation_free(struct conversation *conversation)
{
    if (!conversation->lost && !conversation->is_pending) {
        close_write(&conversation->seal, &conversation->outlet->packet);
        outlet_send(conversation->outlet, conversation_address(conversation));
    }
    ibid_timer_stop(&conversation->timer);
    ibid_task_cancel(&conversation->pump);
    sender_destroy(&conversation->sender);
    receiver_destroy(&conversation->receiver);
    signer_free(conversation->seal.signer);
    free(conversation);
}

void conversation_accept(struct conversation *conversation)
{
    conversation->is_pending = conversation->owes_accept = true;
    ibid_timer_start(&conversation->timer, conversation->air.line.turnaround);
}

bool conversation_reads(const struct conversation *conversation, struct ibid_span packet, struct flow *flow)
{
    *flow =
        (struct flow){.awaited = conversation->sender.next_number, .number = conversation->receiver.awaited};
    return !conversation->lost && flow_read(&conversation->seal, packet, flow);
}

void conversation_receive(struct conversation *conversation, const struct flow *flow)
{
    const uint64_t now = now_of(conversation);
    struct ibid_buffer stream = {0};

    conversation->doubted = false;
    air_note_heard(&conversation->air, flow, now);
    if (!sender_acknowledge(&conversation->sender, flow, now)) {
        conversation_lose(conversation, "it acknowledged a packet that was never sent");
        return;
    }
    if (flow->has_segment)
        receiver_take(&conversation->receiver, flow, now, &stream);
    if (stream.size && conversation->connection)
        conversation->outlet->callbacks->received(conversation->connection, ibid_buffer_span(&stream));
    ibid_buffer_free(&stream);
    ibid_task_post(&conversation->pump);
}

void conversation_doubt(struct conversation *conversation)
{
    if (conversation->doubted || conversation->is_pending)
        return;
    conversation->doubted = true;
    conversation->sender.timeouts = 0;
    sender_probe(&conversation->sender);
    ibid_task_post(&conversation->pump);
}

void conversation_lose(struct conversation *conversation, const char *why)
{
    conversation->lost = true;
    if (conversation->connection)
        conversation->outlet->callbacks->lost(conversation->connection, why);
    ibid_task_post(&conversation->pump);
}

size_t conversation_credit(void *context)
{
    struct conversation *conversation = context;
    const size_t credit = sender_credit(&conversation->sender);

    conversation->starved |= credit == 0;
    return credit;
}

void conversation_write(void *context, struct ibid_span bytes)
{
    struct conversation *conversation = context;

    sender_add(&conversation->sender, bytes);
    ibid_task_post(&conversation->pump);
}

void conversation_hang_up(void *context)
{
    struct conversation *conversation = context;

    conversation->connection = NULL;
    conversation->hung_up = true;
    conversation->starved = false;
    ibid_task_post(&conversation->pump);
}
