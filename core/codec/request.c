#include "codec/turn.h"

#include "codec/kin.h"
#include "codec/typed.h"

/* How many references a diff is tried against before it counts as a miss. */
enum { MAX_CANDIDATES = 8 };

void turn_close(struct turn *turn)
{
    reference_release(turn->reference);
    reference_release(turn->base);
    lane_release(turn->lane);
    turn->reference = turn->base = NULL;
    turn->lane = NULL;
}

static void set_reference(struct reference **place, struct reference *reference)
{
    struct reference *old = *place;

    *place = reference_hold(reference);
    reference_release(old);
}

static void pick_handlers(struct turn *turn, const struct document *request)
{
    handlers_pick(turn->references->pool->handlers, request_terms(request).handlers, &turn->dialect.handlers);
}

static void enter_lane(struct turn *turn, const struct document *request, const struct reference *known)
{
    if (turn->lane)
        return;
    turn->lane = known ? lane_hold(known->lane) : lane_use(turn->references, request);
    pick_handlers(turn, request);
}

static struct reference *newest(const struct lane *lane)
{
    return IBID_LIST_LAST(&lane->references, struct reference, in_lane);
}

static struct reference *newest_shared(const struct lane *lane)
{
    struct reference *reference = newest(lane);

    while (reference && !reference->shared)
        reference = reference_older(reference);
    return reference;
}

/* When the far end has lost a lane, every request in flight misses. The first goes whole, and the others are
 * then coded against it. */
static bool lane_was_mended(const struct turn *turn)
{
    return turn->lane->whole_requests != turn->whole_requests;
}

void request_plan(struct turn *turn, struct document *request, struct encoding *encoding)
{
    const struct reference *known = references_find(turn->references, request->digest);

    enter_lane(turn, request, known);
    const bool whole = turn->misses > 1 || (turn->misses == 1 && !lane_was_mended(turn));
    struct reference *base = newest_shared(turn->lane);

    memcpy(encoding->packet.id, request->digest, ID_SIZE);
    encoding->packet.first = !base;
    encoding->template_id = lane_id(turn->lane);
    if (known && known->shared && !whole &&
        (turn->dialect.compact || !document_layout(known->request, &turn->dialect.handlers)->opaque)) {
        encoding_finish_named(encoding, known->request);
        base = NULL;
    } else if (!base && !turn->dialect.compact) {
        encoding_finish_raw(encoding, request);
    } else {
        if (whole)
            base = NULL;
        else if (base && turn->dialect.compact)
            base = closest_kin(base, request, &turn->dialect.handlers);
        encoding_begin(encoding, &turn->dialect, request, base ? base->request : NULL);
        encoding->packet.base = base ? reference_name(base->request->digest) : 0;
    }
    set_reference(&turn->base, base);
}

/* The step that both ends take when a request has crossed. */
static void record(struct turn *turn, struct document *request, const struct packet *packet)
{
    const enum verdict verdict = packet_verdict(packet);
    struct reference *reference =
        verdict == VERDICT_SAME ? references_find(turn->references, request->digest) : NULL;

    if (reference)
        reference_touch(reference_hold(reference));
    else
        reference = lane_add(turn->lane, request);
    reference_release(turn->reference);
    turn->reference = reference;

    if (verdict != VERDICT_DIFF)
        set_reference(&turn->base, NULL);
    if (packet->first)
        lane_forget_replies(turn->lane);
    turn->lane->whole_requests += verdict == VERDICT_FULL;
    turn->whole_requests = turn->lane->whole_requests;
}

void request_commit(struct turn *turn, const struct encoding *encoding)
{
    record(turn, encoding->document, &encoding->packet);
}

void request_reopen(struct turn *turn, struct document *request)
{
    enter_lane(turn, request, NULL);
    turn->reference = reference_hold(references_find(turn->references, request->digest));
    if (!turn->reference)
        turn->reference = lane_add(turn->lane, request);
}

static void doubt(struct reference *reference)
{
    if (reference)
        reference->shared = reference->accepted = false;
}

void request_missed(struct turn *turn)
{
    turn->misses++;
    doubt(turn->reference);
    if (!lane_was_mended(turn))
        doubt(turn->base);
}

void request_accept(struct turn *turn)
{
    if (!turn->reference || turn->reference->accepted)
        return;
    turn->reference->shared = turn->reference->accepted = true;
    reference_changed(turn->reference);
}

void request_roll_back(struct turn *turn)
{
    if (!turn->reference || turn->reference->accepted)
        return;
    /* The answerer keeps it within reach, since requests already on their way may be coded against it. */
    if (turn->references->role == ROLE_ANSWERER)
        reference_demote(turn->reference);
    else
        turn->reference->shared = false;
}

/* Returns the request, held, if `base` gives one with the packet's hash. */
static struct document *try_base(struct turn *turn, const struct packet *packet, struct reference *base)
{
    if (base)
        pick_handlers(turn, base->request);
    struct document *request = packet_decode(packet, &turn->dialect, base ? base->request : NULL);

    turn->decoded += request ? request->text.size : MAX_TEXT_SIZE;
    if (request && !document_is_reply(request) && memcmp(request->digest, packet->id, ID_SIZE) == 0) {
        set_reference(&turn->base, base);
        return request;
    }
    document_release(request);
    return NULL;
}

/* A strict packet names only its lane, so the hash picks among the newest requests there. */
static struct document *try_lane(struct turn *turn, const struct packet *packet)
{
    struct typed_header header;
    struct document *request = NULL;
    unsigned tries = 0;

    if (!typed_read_header(packet->bytes, &header))
        return NULL;
    TABLE_EACH (lane, &turn->references->lanes, header.template_id, struct lane, by_id)
        for (struct reference *base = newest(lane); base && !request && tries++ < MAX_CANDIDATES;
             base = reference_older(base))
            request = try_base(turn, packet, base);
    return request;
}

static struct document *try_named_base(struct turn *turn, const struct packet *packet)
{
    struct document *request = NULL;
    unsigned tries = 0;

    TABLE_EACH (base, &turn->references->by_hash, packet->base, struct reference, by_hash)
        if (!request && tries++ < MAX_CANDIDATES)
            request = try_base(turn, packet, base);
    return request;
}

bool request_receive(struct turn *turn, const struct packet *packet)
{
    const struct reference *known = references_find(turn->references, packet->id);
    const enum verdict verdict = packet_verdict(packet);
    struct document *request;

    if (verdict == VERDICT_SAME)
        request = known ? document_hold(known->request) : NULL;
    else if (verdict == VERDICT_FULL)
        request = try_base(turn, packet, NULL);
    else
        request = packet->form == FORM_TYPED_DIFF ? try_lane(turn, packet) : try_named_base(turn, packet);
    if (!request)
        return false;
    enter_lane(turn, request, known);
    record(turn, request, packet);
    document_release(request);
    return true;
}
