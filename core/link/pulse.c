#include "link/pulse.h"

#include "config/quantity.h"
#include "link/session.h"

/* With more than this on the line around it, a slow pong says nothing about the line itself. */
enum { CROWDED = 2048 };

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
    const size_t start = frame_begin(out, OP_RTT_PING);
    put_big(out, ++pulse->ping_id, 4);
    put_big(out, pulse->pinged_at, 8);
    put_big(out, 0, 4);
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
                          (config->dials ? 0 : config->keepalive / 4);
    const uint64_t due = pulse->asking ? sooner(idle, pulse->asked_at + config->dead_after / 2) : idle;
    return later(due, pulse->pinged_at + PROBE_MIN_INTERVAL);
}

static void arm(struct session *session)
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
    arm(session);
}

void pulse_begin(struct session *session)
{
    struct pulse *pulse = &session->pulse;

    ibid_timer_init(&pulse->timer, session->peer->network->loop, on_timer, session);
    pulse->heard_at = pulse->sent_at = now(pulse);
    pulse->probe_interval = PROBE_MIN_INTERVAL;
    ping(session);
    arm(session);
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
    arm(session);
}

bool pulse_receive_ping(struct session *session, struct ibid_span payload)
{
    struct reader in = {.rest = payload};
    const struct ibid_span id_and_time = take(&in, 12);

    take_counted(&in, 4);
    if (!reader_finished(&in))
        return false;
    struct ibid_buffer *out = connection_output(session->connection);
    const size_t start = frame_begin(out, OP_RTT_PONG);
    ibid_buffer_add(out, id_and_time);
    put_big(out, now(&session->pulse), 8);
    put_big(out, now(&session->pulse), 8);
    frame_end(out, start);
    return true;
}

/* Probes grow rare while they agree with the mode, and come quickly when one does not. */
static void take_sample(struct session *session, uint64_t rtt)
{
    struct pulse *pulse = &session->pulse;
    struct engagement *engagement = &session->peer->engagement;
    const bool was_semantic = session_is_semantic(session);
    const bool spoiled = pulse->crowd > CROWDED && engagement->measured && rtt > engagement->rtt;

    if (!spoiled && engagement_sample(engagement, &session->config->engagement, rtt, now(pulse)))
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
    struct reader in = {.rest = payload};
    const uint64_t id = take_big(&in, 4);

    take(&in, 8);
    const uint64_t received_at = take_big(&in, 8);
    const uint64_t held = take_big(&in, 8) - received_at;
    if (!reader_finished(&in))
        return false;
    if (pulse->pinging && id == pulse->ping_id) {
        const uint64_t elapsed = now(pulse) - pulse->pinged_at;
        pulse->pinging = false;
        take_sample(session, held < elapsed ? elapsed - held : elapsed);
        arm(session);
    }
    return true;
}
