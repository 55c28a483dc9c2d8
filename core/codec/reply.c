#include "codec/turn.h"

/* The replies that a reply may be compared with, best first, for each slot. */
enum { OF_SAME_REQUEST, OF_BASE_REQUEST, OF_LANE, SOURCES, CANDIDATES = SOURCES * REPLY_SLOTS };

static struct document *candidate(const struct turn *turn, unsigned number)
{
    const unsigned slot = number / SOURCES;

    if (number >= CANDIDATES)
        return NULL;
    switch (number % SOURCES) {
    case OF_SAME_REQUEST:
        return turn->reference->replies[slot];
    case OF_BASE_REQUEST:
        return turn->base ? turn->base->replies[slot] : NULL;
    default:
        return turn->lane->latest[slot];
    }
}

bool reply_has_candidates(const struct turn *turn)
{
    for (unsigned number = 0; number < CANDIDATES; number++)
        if (candidate(turn, number))
            return true;
    return false;
}

static struct ibid_span request_hash(const struct turn *turn)
{
    return ibid_span(turn->reference->request->digest, ID_SIZE);
}

static bool means_the_same(const struct turn *turn, struct document *held, const struct document *fresh)
{
    const struct handler_list *handlers = &turn->dialect.handlers;
    const struct ibid_handler *plugin = document_layout(held, handlers)->handler;

    if (!plugin || !plugin->equal || fresh->message.body.size == 0 ||
        !ibid_span_equal(document_head_text(held), document_head_text(fresh)))
        return false;
    for (size_t i = 0; i < handlers->count; i++)
        if (handlers->items[i]->plugin == plugin)
            return plugin->equal(handlers->items[i]->settings, held->message.body, fresh->message.body);
    return false;
}

static bool is_same(const struct turn *turn, struct document *held, const struct document *fresh,
                    enum likeness likeness)
{
    /* The specification sends a raw body in full every time. */
    if (!turn->dialect.compact && document_layout(held, &turn->dialect.handlers)->opaque)
        return false;
    return memcmp(held->digest, fresh->digest, DIGEST_SIZE) == 0 ||
           (likeness == LIKENESS_CANONICAL && means_the_same(turn, held, fresh));
}

void reply_plan(struct turn *turn, struct document *reply, enum likeness likeness, struct encoding *encoding)
{
    const unsigned first = reply_slot(reply) * SOURCES;
    struct document *base = NULL;

    if (likeness != LIKENESS_NONE && reply_may_be_reference(reply))
        for (unsigned number = first; !base && number < first + SOURCES; number++)
            base = candidate(turn, encoding->packet.base = number);
    /* What another request was told is no answer to this one, however alike. */
    if (likeness == LIKENESS_CANONICAL && encoding->packet.base != first + OF_SAME_REQUEST)
        likeness = LIKENESS_EXACT;

    if (base && is_same(turn, base, reply, likeness))
        encoding_finish_named(encoding, base);
    else if (!base && !turn->dialect.compact)
        encoding_finish_raw(encoding, reply);
    else
        encoding_begin(encoding, &turn->dialect, reply, base);
    encoding->template_id = lane_id(turn->lane);
    signer_sign(turn->signer, request_hash(turn), ibid_span(encoding->document->digest, DIGEST_SIZE),
                encoding->packet.id);
}

/* The step that both ends take when a reply has crossed. */
void reply_commit(struct turn *turn, struct document *reply, const struct packet *packet)
{
    struct reference *reference = turn->reference;
    const unsigned slot = reply_slot(reply);
    bool changed = !reference->accepted;

    reference->shared = reference->accepted = true;
    if (reply_may_be_reference(reply) && !packet->passing && reference->replies[slot] != reply) {
        document_assign(&reference->replies[slot], reply);
        if (packet->form != FORM_NAMED)
            document_assign(&turn->lane->latest[slot], reply);
        if (turn->lane->latest[slot] == reply)
            reference->latest_at[slot] = ++turn->references->pool->clock;
        changed = true;
    }
    if (changed)
        reference_changed(reference);
}

/* Returns the reply, held, if `base` gives one that the packet's same_id vouches for. */
static struct document *try_base(const struct turn *turn, const struct packet *packet, struct document *base)
{
    struct document *reply =
        packet->form == FORM_NAMED ? document_hold(base) : packet_decode(packet, &turn->dialect, base);

    if (reply && document_is_reply(reply) &&
        signer_verify(turn->signer, request_hash(turn), ibid_span(reply->digest, DIGEST_SIZE), packet->id))
        return reply;
    document_release(reply);
    return NULL;
}

struct document *reply_receive(struct turn *turn, const struct packet *packet)
{
    const bool base_is_named = packet->form != FORM_NAMED && packet->form != FORM_TYPED_DIFF;
    struct document *reply = NULL;

    if (packet_verdict(packet) == VERDICT_FULL)
        reply = try_base(turn, packet, NULL);
    else
        for (unsigned number = 0; !reply && number < CANDIDATES; number++)
            if (candidate(turn, number) && (!base_is_named || number == packet->base))
                reply = try_base(turn, packet, candidate(turn, number));
    if (reply) {
        document_layout(reply, &turn->dialect.handlers);
        reply_commit(turn, reply, packet);
    }
    return reply;
}
