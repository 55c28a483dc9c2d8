#include "link/session/keepalive.h"

#include "link/session/session.h"
#include "runtime/runtime.h"

/* With more than this on the line around it, a slow pong may only have been queued. */
enum { MUCH_CROSS_TRAFFIC = 2048, DOUBTS_THAT_CONVINCE = 3 };

enum { PING_ECHO_SIZE = 12 };

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t now(const struct keepalive *keepalive)
{
    return ibid_loop_now(keepalive->timer.loop);
}

static void ping(struct session *session)
{
    struct keepalive *keepalive = &session->keepalive;
    struct ibid_buffer *out = connection_output(session->connection);

    keepalive->pinging = true;
    keepalive->pinged_at = now(keepalive);
    keepalive->cross_traffic = keepalive->unheard_bytes + out->size;
    keepalive->saturated = false;
    const size_t start = frame_begin(out, OP_RTT_PING);
    ibid_put_big(out, ++keepalive->ping_id, 4);
    ibid_put_big(out, keepalive->pinged_at, 8);
    ibid_put_big(out, 0, 4);
    frame_end(out, start);
}

/* When to ping or, with a ping unanswered, to give up. */
static uint64_t deadline(const struct session *session)
{
    const struct keepalive *keepalive = &session->keepalive;
    const struct link_settings *settings = session->settings;

    if (keepalive->pinging)
        return later(keepalive->pinged_at, later(keepalive->heard_at, keepalive->drained_at)) +
               settings->dead_after;
    /* The listener waits longer, so that on an idle link only the dialler pings. */
    const uint64_t idle = sooner(keepalive->heard_at, keepalive->sent_at) + settings->keepalive +
                          (session->connection->dialled ? 0 : settings->keepalive / 4);
    const uint64_t due =
        keepalive->asking ? sooner(idle, keepalive->asked_at + settings->dead_after / 2) : idle;
    return later(due, keepalive->pinged_at + PROBE_MIN_INTERVAL);
}

void keepalive_rearm(struct session *session)
{
    const uint64_t time = now(&session->keepalive);

    ibid_timer_start(&session->keepalive.timer, later(deadline(session), time) - time);
}

static void on_timer(void *context)
{
    struct session *session = context;

    if (deadline(session) <= now(&session->keepalive)) {
        if (session->keepalive.pinging) {
            connection_close(session->connection, "no sign of life for %s",
                             quantity_spell(IBID_OPTION_DURATION, session->settings->dead_after).text);
            return;
        }
        ping(session);
    }
    keepalive_rearm(session);
}

void keepalive_begin(struct session *session)
{
    struct keepalive *keepalive = &session->keepalive;

    ibid_timer_init(&keepalive->timer, session->peer->network->loop, on_timer, session);
    keepalive->heard_at = keepalive->sent_at = now(keepalive);
    keepalive->probe_interval = PROBE_MIN_INTERVAL;
    ping(session);
    keepalive_rearm(session);
}

void keepalive_end(struct session *session)
{
    ibid_timer_stop(&session->keepalive.timer);
}

void keepalive_note_sent(struct keepalive *keepalive, size_t size)
{
    keepalive->sent_at = now(keepalive);
    keepalive->unheard_bytes += size;
}

void keepalive_note_received(struct keepalive *keepalive, size_t size)
{
    keepalive->heard_at = now(keepalive);
    keepalive->asking = false;
    keepalive->unheard_bytes = 0;
    keepalive->cross_traffic += size;
}

void keepalive_note_writable(struct keepalive *keepalive)
{
    keepalive->drained_at = now(keepalive);
    keepalive->saturated = true;
}

void keepalive_note_bulk(struct keepalive *keepalive)
{
    keepalive->saturated = true;
}

static void pong(struct session *session, struct ibid_span id_and_time)
{
    struct ibid_buffer *out = connection_output(session->connection);
    const size_t start = frame_begin(out, OP_RTT_PONG);

    ibid_buffer_add(out, id_and_time);
    ibid_put_big(out, now(&session->keepalive), 8);
    ibid_put_big(out, now(&session->keepalive), 8);
    frame_end(out, start);
}

/* The sender's ping may be stuck behind its own long frame, so it is told unasked that the frame is arriving.
 */
void keepalive_note_mid_frame(struct session *session, bool mid_frame)
{
    static const char no_ping[PING_ECHO_SIZE];
    struct keepalive *keepalive = &session->keepalive;

    /* A stream that is cancelled or stalls never sends the rest that it spoke of. */
    keepalive->stream_continues = false;
    if (!keepalive->mid_frame)
        keepalive->mid_frame_since = now(keepalive);
    keepalive->mid_frame = mid_frame;
    if (mid_frame && now(keepalive) - later(keepalive->mid_frame_since, keepalive->sent_at) >=
                         session->settings->dead_after / 3) {
        keepalive->sent_at = now(keepalive);
        pong(session, ibid_span(no_ping, sizeof no_ping));
    }
}

void keepalive_note_request(struct session *session)
{
    struct keepalive *keepalive = &session->keepalive;
    const bool mode_is_open = session->settings->mode == MODE_AUTO && session->their_mode != MODE_SEMANTIC;

    if (keepalive->asking)
        return;
    if (mode_is_open && !keepalive->pinging &&
        now(keepalive) - keepalive->pinged_at >= keepalive->probe_interval)
        ping(session);
    keepalive->asking = true;
    keepalive->asked_at = now(keepalive);
    keepalive_rearm(session);
}

uint32_t keepalive_challenge(struct session *session)
{
    session->keepalive.is_challenged = true;
    ping(session);
    keepalive_rearm(session);
    return session->keepalive.ping_id;
}

bool keepalive_receive_ping(struct session *session, struct ibid_span payload)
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
static bool is_believable(struct keepalive *keepalive, const struct engagement *engagement, uint64_t *rtt)
{
    if (keepalive->cross_traffic <= MUCH_CROSS_TRAFFIC || !engagement->measured || *rtt <= engagement->rtt) {
        keepalive->doubtful = 0;
        return true;
    }
    if (keepalive->saturated)
        return false;
    *rtt = keepalive->least_doubtful = keepalive->doubtful ? sooner(keepalive->least_doubtful, *rtt) : *rtt;
    keepalive->doubtful = (keepalive->doubtful + 1) % DOUBTS_THAT_CONVINCE;
    return keepalive->doubtful == 0;
}

/* Probes grow rare while they agree with the mode, and come quickly when one does not. */
static void take_sample(struct session *session, uint64_t rtt)
{
    struct keepalive *keepalive = &session->keepalive;
    struct engagement *engagement = &session->peer->engagement;
    const bool was_semantic = session_is_semantic(session);

    if (is_believable(keepalive, engagement, &rtt))
        engagement_sample(engagement, &session->settings->engagement, rtt, now(keepalive));
    if (!keepalive->saturated && engagement_disagrees(engagement, &session->settings->engagement, rtt))
        keepalive->probe_interval = PROBE_MIN_INTERVAL;
    else
        keepalive->probe_interval =
            later(PROBE_MIN_INTERVAL, sooner(2 * keepalive->probe_interval, session->settings->keepalive));
    if (session_is_semantic(session) != was_semantic)
        ibid_log(IBID_INFO, "%s is now %s: a round trip takes %u ms", session->peer->name,
                 was_semantic ? "fast" : "semantic", (unsigned)(engagement->rtt / IBID_MILLISECOND));
}

bool keepalive_receive_pong(struct session *session, struct ibid_span payload)
{
    struct keepalive *keepalive = &session->keepalive;
    struct ibid_reader in = {.rest = payload};
    const uint64_t id = ibid_take_big(&in, 4);

    ibid_take(&in, 8);
    const uint64_t received_at = ibid_take_big(&in, 8);
    const uint64_t held = ibid_take_big(&in, 8) - received_at;
    if (!ibid_reader_finished(&in))
        return false;
    if (keepalive->pinging && id == keepalive->ping_id) {
        const uint64_t elapsed = now(keepalive) - keepalive->pinged_at;
        if (keepalive->is_challenged)
            ibid_task_post(&session->peer->review);
        keepalive->pinging = keepalive->is_challenged = false;
        keepalive->answered_id = keepalive->ping_id;
        take_sample(session, held < elapsed ? elapsed - held : elapsed);
        keepalive_rearm(session);
    }
    return true;
}
