#include "link/session/ration.h"

#include "link/dialling.h"
#include "link/session/session.h"

#include <inttypes.h>
#include <sys/param.h>

/* The most of a barred message that is sent to save its connection. */
enum { MOST_TO_FINISH = 64 << 10 };

/* A BUDGET frame's list is searched for each request, and no period is longer than a month. */
enum { MAX_LIST_SIZE = 16 << 10, LONGEST_PERIOD_SECONDS = 31 * 86400 };

/* A stop is told in these units, and again when it has come nearer by such a share of the limit. */
enum { STOP_UNIT = 1024, TELLINGS_IN_A_LIMIT = 100 };

/* The flags of a pipeline in a BUDGET frame. */
enum { IS_ESSENTIAL = 1, IS_BULK = 2 };

static struct ibid_loop *loop_of(const struct session *session)
{
    return session->peer->network->loop;
}

static const struct budget *own_budget(const struct session *session)
{
    return session->connection->link->budget;
}

enum budget_stage ration_stage(const struct session *session)
{
    return MAX(budget_stage(own_budget(session)), session->ration.their_stage);
}

bool ration_allows(const struct session *session, enum ibid_priority priority, bool essential,
                   struct ibid_error *why)
{
    const enum budget_stage barred_from = priority == IBID_PRIORITY_BULK ? BUDGET_NO_BULK : BUDGET_EXHAUSTED;
    const struct ration *ration = &session->ration;

    if (essential || ration_stage(session) < barred_from)
        return true;
    if (!why)
        return false;
    const struct budget *budget = own_budget(session);
    const char *node = session->peer->network->config->node;
    const uint64_t ours = budget_stage(budget) >= barred_from ? budget->renews_at : 0;
    const uint64_t theirs = ration->their_stage >= barred_from ? ration->their_renewal : 0;
    const uint64_t renewal = MAX(ours, theirs);
    return ibid_fail(
        why, "%s: %s's budget for the link to %s is %s until %s" IBID_RETRY_AFTER "%" PRIu64 " s", node,
        ours >= theirs ? node : session->peer->name, ours >= theirs ? session->peer->name : node,
        ration_stage(session) == BUDGET_EXHAUSTED ? "exhausted, so only essential pipelines cross"
                                                  : "nearly used up, so bulk is stopped",
        renewal_spell(loop_of(session), renewal).text, seconds_until(loop_of(session), renewal));
}

uint64_t ration_room_for_bulk(const struct session *session)
{
    const uint64_t stop = session->ration.their_stop;
    const uint64_t theirs = stop ? stop - MIN(stop, session->connection->traffic.sent) : UINT64_MAX;

    return MIN(budget_room_for_bulk(own_budget(session)), theirs);
}

bool ration_has_room(const struct session *session, const struct parcel *parcel, uint64_t size,
                     struct ibid_error *why)
{
    if (parcel->priority != IBID_PRIORITY_BULK || parcel->essential || size <= TRIFLE)
        return true;
    const uint64_t room = ration_room_for_bulk(session);
    return size + outbox_left_in_slots(&session->outbox, IBID_PRIORITY_BULK) <= room ||
           ibid_fail(why,
                     "%s: the budget for the link to %s has %" PRIu64
                     " bytes left for bulk, and this needs %" PRIu64,
                     session->peer->network->config->node, session->peer->name, room, size);
}

void ration_cut_short(struct session *session, const struct parcel *parcel)
{
    if (ration_stage(session) == BUDGET_EXHAUSTED && parcel->frame.size > parcel->written + MOST_TO_FINISH)
        connection_close(session->connection, "its budget ran out in the middle of a large message");
}

static bool serves(const struct pipeline_config *pipeline, const char *peer)
{
    for (size_t i = 0; i < pipeline->match.from.count; i++)
        if (strcmp(pipeline->match.from.items[i], peer) == 0)
            return true;
    return pipeline->origin && !pipeline->match.from.count;
}

static void put_text(struct ibid_buffer *out, const char *text)
{
    ibid_buffer_add(out, ibid_span_of(text));
    ibid_buffer_add_byte(out, '\0');
}

static const char *take_text(struct ibid_reader *in)
{
    const char *end = in->rest.size ? memchr(in->rest.data, '\0', in->rest.size) : NULL;
    return end ? ibid_take(in, (size_t)(end - in->rest.data) + 1).data : NULL;
}

bool ration_next_pipeline(struct ibid_span *rest, struct pipeline_config *pipeline)
{
    struct ibid_reader in = {.rest = *rest};
    const uint64_t flags = ibid_take_big(&in, 1);
    const uint64_t port = ibid_take_big(&in, 2);
    const char *host = take_text(&in);
    const char *path = take_text(&in);

    if (in.overrun || !host || !path)
        return false;
    *pipeline =
        (struct pipeline_config){.match = {.host = *host ? host : NULL, .path = path, .port = port},
                                 .essential = flags & IS_ESSENTIAL,
                                 .priority = flags & IS_BULK ? IBID_PRIORITY_BULK : IBID_PRIORITY_NORMAL};
    *rest = in.rest;
    return true;
}

/* What is essential matters at every stage, since an exchange may last until the budget runs out. */
static unsigned flags_of(const struct pipeline_config *pipeline, const struct budget *budget)
{
    if (!budget || !budget->in_use)
        return 0;
    if (pipeline->essential)
        return IS_ESSENTIAL;
    return pipeline->priority == IBID_PRIORITY_BULK && budget->stage == BUDGET_NO_BULK ? IS_BULK : 0;
}

/* Those that come before one with a flag are listed too, since the first match takes a request. */
static void put_pipelines(struct ibid_buffer *out, const struct peer *peer, const struct budget *budget)
{
    const struct config *config = peer->network->config;
    const size_t start = out->size;
    size_t end_of_flagged = start;

    for (size_t i = 0; i < config->pipeline_count; i++) {
        const struct pipeline_config *pipeline = &config->pipelines[i];
        if (!serves(pipeline, peer->name))
            continue;
        const unsigned flags = flags_of(pipeline, budget);
        ibid_put_big(out, flags, 1);
        ibid_put_big(out, pipeline->match.port, 2);
        put_text(out, pipeline->match.host);
        put_text(out, pipeline->match.path);
        if (out->size - start > MAX_LIST_SIZE)
            break;
        if (flags)
            end_of_flagged = out->size;
    }
    out->size = end_of_flagged;
}

/* Rounded up, so that the other end does reach the stop, and then hears of it. */
static uint64_t stop_to_tell(const struct session *session)
{
    const uint64_t room = budget_room_for_bulk(own_budget(session));

    if (room == UINT64_MAX)
        return 0;
    const uint64_t units = (session->connection->traffic.received + room + STOP_UNIT - 1) / STOP_UNIT;
    return units > UINT32_MAX ? 0 : units * STOP_UNIT;
}

static void tell(struct session *session)
{
    const struct budget *budget = own_budget(session);
    const bool restricts = budget_stage(budget) >= BUDGET_NO_BULK;

    if (!session->compact)
        return;
    struct ibid_buffer *out = connection_output(session->connection);
    const size_t start = frame_begin(out, OP_BUDGET);
    ibid_put_big(out, budget_stage(budget), 1);
    session->ration.told_stop = stop_to_tell(session);
    ibid_put_big(out,
                 restricts ? seconds_until(loop_of(session), budget->renews_at)
                           : session->ration.told_stop / STOP_UNIT,
                 4);
    put_pipelines(out, session->peer, budget);
    frame_end(out, start);
}

/* The stop comes nearer with what this end sends, and with other peers' traffic. It recedes at a renewal. */
void ration_note_traffic(struct session *session)
{
    const struct budget *budget = own_budget(session);
    const uint64_t told = session->ration.told_stop;
    const uint64_t stop = session->compact ? stop_to_tell(session) : 0;

    if (stop && (stop > told || told - stop > MAX(budget->allowance.limit / TELLINGS_IN_A_LIMIT, TRIFLE)))
        tell(session);
}

/* Stops what may no longer cross, has services told when they may go on, and looks for a link with room. */
static void enforce(struct session *session)
{
    struct ibid_connection *connection = session->connection;
    const enum budget_stage stage = ration_stage(session);

    if (stage != BUDGET_EXHAUSTED)
        session->ration.exhausted_at = 0;
    else if (!session->ration.exhausted_at)
        session->ration.exhausted_at = ibid_loop_now(loop_of(session));
    if (stage >= BUDGET_NO_BULK) {
        session->announced = false;
        asker_ration(session);
        answerer_ration(session);
        streams_ration(session);
    }
    /* The strict wire has no other way to stop a frame. */
    if (stage == BUDGET_EXHAUSTED && !session->compact && connection->input.size > TRIFLE)
        connection_close(connection, "its budget ran out in the middle of a large message");
    links_reconsider(session->peer);
    ibid_task_post(&session->peer->review);
}

void ration_begin(struct session *session)
{
    const bool restricts = budget_stage(own_budget(session)) >= BUDGET_NO_BULK;

    if (own_budget(session) && !budget_is_changing(session->connection->link->budget))
        tell(session);
    if (restricts || session->connection->handshake.offer.rank >= EXHAUSTED_RANK)
        enforce(session);
}

bool ration_receive(struct session *session, struct ibid_span payload)
{
    struct ration *ration = &session->ration;
    struct offer *offer = &session->connection->handshake.offer;
    struct ibid_reader in = {.rest = payload};
    const uint64_t stage = ibid_take_big(&in, 1);
    const uint64_t seconds_or_stop = ibid_take_big(&in, 4);
    const bool restricts = stage >= BUDGET_NO_BULK;

    if (in.overrun || stage > BUDGET_EXHAUSTED || in.rest.size > MAX_LIST_SIZE)
        return false;
    if (stage != ration->their_stage && MAX(stage, ration->their_stage) >= BUDGET_NO_BULK)
        ibid_log(restricts ? IBID_WARNING : IBID_INFO, "%s says that its budget %s", session->peer->name,
                 stage == BUDGET_EXHAUSTED ? "is exhausted"
                 : stage == BUDGET_NO_BULK ? "has stopped bulk"
                                           : "has room again");
    ration->their_stage = (enum budget_stage)stage;
    ration->their_renewal =
        ibid_loop_now(loop_of(session)) + MIN(seconds_or_stop, LONGEST_PERIOD_SECONDS) * IBID_SECOND;
    ration->their_stop = restricts ? 0 : seconds_or_stop * STOP_UNIT;
    ibid_task_post(&session->connection->flush);
    ration->their_pipelines.size = 0;
    ibid_buffer_add(&ration->their_pipelines, in.rest);
    offer->rank = offer->rank % EXHAUSTED_RANK + (stage == BUDGET_EXHAUSTED ? EXHAUSTED_RANK : 0);
    enforce(session);
    return true;
}

static bool leads_to(const struct budget *budget, const struct peer *peer)
{
    IBID_LIST_EACH (link, &peer->network->links, struct ibid_link, in_network)
        if (link->budget == budget && (!link->config->peer || strcmp(link->config->peer, peer->name) == 0))
            return true;
    return false;
}

/* A peer that is on another link is told too, since it may be the one to dial this one. */
void ration_review(void *context, const struct budget *budget)
{
    const struct network *network = context;

    IBID_LIST_EACH (peer, &network->peers, struct peer, in_network) {
        if (budget && !leads_to(budget, peer))
            continue;
        if (peer->session && !peer->session->connection->closed) {
            tell(peer->session);
            enforce(peer->session);
        } else {
            links_reconsider(peer);
        }
    }
}
