#include "link/session/session.h"

#include "link/exchange/dates.h"
#include "link/exchange/inflow.h"

#include <stdlib.h>

/* Brings the references back to what the peer really has of them. */
static void resume(struct peer *peer, const struct offer *offer)
{
    if (memcmp(peer->incarnation, offer->incarnation, INCARNATION_SIZE) == 0) {
        journal_roll_back(&peer->journal, offer->replies_received);
        return;
    }
    memcpy(peer->incarnation, offer->incarnation, INCARNATION_SIZE);
    peer->era++;
    journal_clear(&peer->journal);
    peer->journal.sent = peer->replies_received = 0;
}

void session_begin(struct ibid_connection *connection, const struct offer *offer)
{
    struct session *session = ibid_alloc(sizeof *session);
    const struct link_config *config = connection->link->config;
    struct peer *peer = connection->peer;

    session->connection = connection;
    session->config = config;
    session->peer = peer;
    session->signer = signer_new(connection->secret.same_id_key);
    session->compact = offer->compact && config->wire == WIRE_COMPACT;
    session->their_mode = offer->mode;
    session->their_clock = offer->clock;
    session->clock_told = connection->handshake.clock_told;
    session->their_handlers = ibid_copy(ibid_span_of(offer->handlers));
    outbox_init(&session->outbox, &connection->flush, session->compact);
    asker_init(&session->asker);
    answerer_init(&session->answerer);
    streams_init(&session->streams, connection->dialled);

    connection->session = peer->session = session;
    peer->sessions++;
    peer->changed_at = ibid_loop_now(peer->network->loop);
    ibid_task_post(&peer->review);
    if (peer->link != config)
        peer->engagement = (struct engagement){0};
    peer->link = config;
    references_use_secret(&peer->asked, &connection->secret);
    references_use_secret(&peer->answered, &connection->secret);
    peer->traffic.sent += connection->traffic.sent;
    peer->traffic.received += connection->traffic.received;
    resume(peer, offer);
    pulse_begin(session);
    ration_begin(session);
}

void session_end(struct session *session)
{
    session->connection->session = session->peer->session = NULL;
    session->peer->changed_at = ibid_loop_now(session->peer->network->loop);
    ibid_task_post(&session->peer->review);
    asker_end(session);
    answerer_end(session);
    streams_end(session);
    pulse_end(session);
    reassembly_free(&session->reassembly);
    ibid_buffer_free(&session->ration.their_pipelines);
    signer_free(session->signer);
    free(session->their_handlers);
    free(session);
}

bool session_is_semantic(const struct session *session)
{
    return engagement_is_semantic(&session->peer->engagement, session->config->mode, session->their_mode);
}

bool session_is_asking(const struct session *session)
{
    IBID_LIST_EACH (stream, &session->streams.all, struct stream, in_session)
        if (!stream->answers)
            return true;
    return !ibid_list_empty(&session->asker.asks) || !ibid_list_empty(&session->asker.parked);
}

struct coding session_coding(const struct session *session, enum role role)
{
    struct peer *peer = session->peer;

    return (struct coding){.references = role == ROLE_ASKER ? &peer->asked : &peer->answered,
                           .signer = session->signer,
                           .dialect = {.compact = session->compact, .era = peer->era}};
}

static bool receive_fragment(struct session *session, struct ibid_span payload);

static bool receive_numbered(struct session *session, const struct frame *frame)
{
    if (frame->opcode == OP_REQ_MISS && (frame->seq & SEQ_BACKWARDS))
        return answerer_receive_miss(session, frame);
    return asker_receive(session, frame);
}

static bool receive_frame(struct session *session, const struct frame *frame)
{
    struct ibid_span why;
    unsigned status;

    if (frame->opcode > OP_PROOF && !session->compact)
        return false;
    if (frame->has_seq)
        return receive_numbered(session, frame);
    if (frame_is_of_stream(frame->opcode))
        return inflow_receive(session, frame);
    switch (frame->opcode) {
    case OP_FRAGMENT:
        pulse_note_bulk(&session->pulse);
        return receive_fragment(session, frame->payload);
    case OP_RTT_PING:
        return pulse_receive_ping(session, frame->payload);
    case OP_RTT_PONG:
        return pulse_receive_pong(session, frame->payload);
    case OP_CLOCK:
        return dates_receive_clock(session, frame->payload);
    case OP_BUDGET:
        return ration_receive(session, frame->payload);
    case OP_SEQ_RESET:
        return answerer_receive_reset(session);
    case OP_ERROR:
        return frame_read_error(frame, &status, &why) &&
               connection_close(session->connection, "it says: %.*s", IBID_SPAN_ARGS(why));
    default:
        return frame_is_request(frame) && answerer_receive(session, frame);
    }
}

static bool receive_fragment(struct session *session, struct ibid_span payload)
{
    struct ibid_buffer whole = {0};
    struct frame frame;
    const bool valid = reassembly_add(&session->reassembly, payload, &whole) &&
                       (!whole.size || (frame_parse(ibid_buffer_span(&whole), &frame) &&
                                        frame.opcode != OP_FRAGMENT && receive_frame(session, &frame)));

    ibid_buffer_free(&whole);
    return valid;
}

void session_receive(struct session *session, struct ibid_span message)
{
    struct ibid_connection *connection = session->connection;
    struct frame frame;

    if (!frame_parse(message, &frame))
        connection_refuse(connection, "a frame came without the magic FNW1");
    else if (!receive_frame(session, &frame))
        connection_refuse(connection,
                          "a frame (opcode 0x%02x) was malformed, out of place, or of another wire version",
                          frame.opcode);
}

bool session_fill(struct session *session, struct ibid_buffer *out, size_t credit)
{
    const uint64_t room = ration_room_for_bulk(session);

    /* A fill may add twice its credit. */
    if (room && room / 2 < credit)
        credit = (size_t)(room / 2 + 1);
    return outbox_fill(&session->outbox, out, credit, room > 0);
}

void session_note_sent(struct session *session, size_t size)
{
    session->peer->traffic.sent += size;
    pulse_note_sent(&session->pulse, size);
}

void session_note_received(struct session *session, size_t size)
{
    session->peer->traffic.received += size;
    pulse_note_received(&session->pulse, size);
    ration_note_traffic(session);
}

void session_note_mid_frame(struct session *session, bool mid_frame)
{
    pulse_note_mid_frame(session, mid_frame || session->reassembly.size || session->streams.arriving);
}

void session_note_writable(struct session *session)
{
    pulse_note_writable(&session->pulse);
}
