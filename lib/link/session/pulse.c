#include "link/session/pulse.h"

#include "link/session/session.h"
#include "runtime/runtime.h"

/* With more than this on the line around it, a slow pong may only have been queued. */
enum { CROWDED = 2048, DOUBTS_THAT_CONVINCE = 3 };

enum { PING_ECHO_SIZE = 12 };

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t now(const struct pulse *pulse)
{
    return ibid_loop_now(pulse->timer.loop);
}

static void ping(struct session *session)
{
    struct pulse *pulse = &session->pulse;
    struct ibid_buffer *out = connection_output(session->connection);

    pulse->pinging = true;
    pulse->pinged_at = now(pulse);
    pulse->crowd = pulse->unheard_bytes + out->size;
    pulse->saturated = false;
    const size_t start = frame_begin(out, OP_RTT_PING);
    ibid_put_big(out, ++pulse->ping_id, 4);
    ibid_put_big(out, pulse->pinged_at, 8);
    ibid_put_big(out, 0, 4);
    frame_end(out, start);
}

/* When to ping or, with a ping unanswered, to give up. */
static uint64_t deadline(const struct session *session)
{
    const struct pulse *pulse = &session->pulse;
    const struct link_config *config = session->config;

    if (pulse->pinging)
        return later(pulse->pinged_at, later(pulse->heard_at, pulse->drained_at)) + config->dead_after;
    /* The listener waits longer, so that on an idle link only the dialler pings. */
    const uint64_t idle = sooner(pulse->heard_at, pulse->sent_at) + config->keepalive +
                          (session->connection->dialled ? 0 : config->keepalive / 4);
    const uint64_t due = pulse->asking ? sooner(idle, pulse->asked_at + config->dead_after / 2) : idle;
    return later(due, pulse->pinged_at + PROBE_MIN_INTERVAL);
}

void pulse_rearm(struct session *session)
{
    const uint64_t time = now(&session->pulse);

    ibid_timer_start(&session->pulse.timer, later(deadline(session), time) - time);
}

static void on_timer(void *context)
{
    struct session *session = context;

    if (deadline(session) <= now(&session->pulse)) {
        if (session->pulse.pinging) {
            connection_close(session->connection, "no sign of life for %s",
                             quantity_spell(IBID_OPTION_DURATION, session->config->dead_after).text);
            return;
        }
        ping(session);
    }
    pulse_rearm(session);
}

void pulse_begin(struct session *session)
{
    struct pulse *pulse = &session->pulse;

    ibid_timer_init(&pulse->timer, session->peer->network->loop, on_timer, session);
    pulse->heard_at = pulse->sent_at = now(pulse);
    pulse->probe_interval = PROBE_MIN_INTERVAL;
    ping(session);
    pulse_rearm(session);
}

void pulse_end(struct session *session)
{
    ibid_timer_stop(&session->pulse.timer);
}

void pulse_note_sent(struct pulse *pulse, size_t size)
{
    pulse->sent_at = now(pulse);
    pulse->unheard_bytes += size;
}

void pulse_note_received(struct pulse *pulse, size_t size)
{
    pulse->heard_at = now(pulse);
    pulse->asking = false;
    pulse->unheard_bytes = 0;
    pulse->crowd += size;
}

void pulse_note_writable(struct pulse *pulse)
{
    pulse->drained_at = now(pulse);
    pulse->saturated = true;
}

void pulse_note_bulk(struct pulse *pulse)
{
    pulse->saturated = true;
}

static void pong(struct session *session, struct ibid_span id_and_time)
{
    struct ibid_buffer *out = connection_output(session->connection);
    const size_t start = frame_begin(out, OP_RTT_PONG);

    ibid_buffer_add(out, id_and_time);
    ibid_put_big(out, now(&session->pulse), 8);
    ibid_put_big(out, now(&session->pulse), 8);
    frame_end(out, start);
}

/* The sender's ping may be stuck behind its own long frame, so it is told unasked that the frame is arriving.
 */
void pulse_note_mid_frame(struct session *session, bool mid_frame)
{
    static const char no_ping[PING_ECHO_SIZE];
    struct pulse *pulse = &session->pulse;

    /* A stream that is cancelled or stalls never sends the rest that it spoke of. */
    session->streams.arriving = false;
    if (!pulse->mid_frame)
        pulse->mid_frame_since = now(pulse);
    pulse->mid_frame = mid_frame;
    if (mid_frame &&
        now(pulse) - later(pulse->mid_frame_since, pulse->sent_at) >= session->config->dead_after / 3) {
        pulse->sent_at = now(pulse);
        pong(session, ibid_span(no_ping, sizeof no_ping));
    }
}

void pulse_note_request(struct session *session)
{
    struct pulse *pulse = &session->pulse;
    const bool mode_is_open = session->config->mode == MODE_AUTO && session->their_mode != MODE_SEMANTIC;

    if (pulse->asking)
        return;
    if (mode_is_open && !pulse->pinging && now(pulse) - pulse->pinged_at >= pulse->probe_interval)
        ping(session);
    pulse->asking = true;
    pulse->asked_at = now(pulse);
    pulse_rearm(session);
}

uint32_t pulse_challenge(struct session *session)
{
    session->pulse.is_challenged = true;
    ping(session);
    pulse_rearm(session);
    return session->pulse.ping_id;
}

bool pulse_receive_ping(struct session *session, struct ibid_span payload)
{
    struct ibid_reader in = {.rest = payload};
    const struct ibid_span id_and_time = ibid_take(&in, PING_ECHO_SIZE);

    ibid_take_counted(&in, 4);
    if (!ibid_reader_finished(&in))
        return false;
    pong(session, id_and_time);
    return true;
}

/* A slow sample from a full line is never believed. From a line that is merely in use, the least of several
 * is. */
static bool is_believable(struct pulse *pulse, const struct engagement *engagement, uint64_t *rtt)
{
    if (pulse->crowd <= CROWDED || !engagement->measured || *rtt <= engagement->rtt) {
        pulse->doubtful = 0;
        return true;
    }
    if (pulse->saturated)
        return false;
    *rtt = pulse->least_doubtful = pulse->doubtful ? sooner(pulse->least_doubtful, *rtt) : *rtt;
    pulse->doubtful = (pulse->doubtful + 1) % DOUBTS_THAT_CONVINCE;
    return pulse->doubtful == 0;
}

/* Probes grow rare while they agree with the mode, and come quickly when one does not. */
static void take_sample(struct session *session, uint64_t rtt)
{
    struct pulse *pulse = &session->pulse;
    struct engagement *engagement = &session->peer->engagement;
    const bool was_semantic = session_is_semantic(session);

    if (is_believable(pulse, engagement, &rtt))
        engagement_sample(engagement, &session->config->engagement, rtt, now(pulse));
    if (!pulse->saturated && engagement_disagrees(engagement, &session->config->engagement, rtt))
        pulse->probe_interval = PROBE_MIN_INTERVAL;
    else
        pulse->probe_interval =
            later(PROBE_MIN_INTERVAL, sooner(2 * pulse->probe_interval, session->config->keepalive));
    if (session_is_semantic(session) != was_semantic)
        ibid_log(IBID_INFO, "%s is now %s: a round trip takes %u ms", session->peer->name,
                 was_semantic ? "fast" : "semantic", (unsigned)(engagement->rtt / IBID_MILLISECOND));
}

bool pulse_receive_pong(struct session *session, struct ibid_span payload)
{
    struct pulse *pulse = &session->pulse;
    struct ibid_reader in = {.rest = payload};
    const uint64_t id = ibid_take_big(&in, 4);

    ibid_take(&in, 8);
    const uint64_t received_at = ibid_take_big(&in, 8);
    const uint64_t held = ibid_take_big(&in, 8) - received_at;
    if (!ibid_reader_finished(&in))
        return false;
    if (pulse->pinging && id == pulse->ping_id) {
        const uint64_t elapsed = now(pulse) - pulse->pinged_at;
        if (pulse->is_challenged)
            ibid_task_post(&session->peer->review);
        pulse->pinging = pulse->is_challenged = false;
        pulse->answered_id = pulse->ping_id;
        take_sample(session, held < elapsed ? elapsed - held : elapsed);
        pulse_rearm(session);
    }
    return true;
}
