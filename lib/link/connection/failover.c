#include "link/connection/failover.h"

#include "link/dialling.h"
#include "link/session/session.h"

#include <sys/param.h>

#define EACH_STANDBY(connection, peer)                                                                       \
    IBID_LIST_EACH (connection, &(peer)->standbys, struct ibid_connection, handshake.standby.in_peer)

/* How long each end's requests get to finish before a planned move, and how often that is looked at. */
#define LONGEST_QUIETING (10 * IBID_SECOND)
#define QUIETING_INTERVAL (20 * IBID_MILLISECOND)

/* A session that is silent for this long after a ping, and for four round trips, gives way to a restart. */
#define CHALLENGE_WAIT (2 * IBID_SECOND)

enum step { STEP_CHECK, STEP_PREPARE, STEP_READY, STEP_TAKE };

/* A link that fails within STEADY_TRIALS times `failback_after` of a move has its next trial doubled. */
enum { CHECKS_IN_A_TRIAL = 4, STEADY_TRIALS = 10, MOST_SETBACKS = 5 };

static uint64_t now(const struct ibid_connection *connection)
{
    return ibid_loop_now(ibid_link_loop(connection->link));
}

static bool stands(const struct ibid_connection *connection, enum standing standing)
{
    return !connection->closed && connection->handshake.standby.standing == standing;
}

static void enter(struct ibid_connection *connection, enum standing standing, uint64_t timeout)
{
    connection->handshake.standby.standing = standing;
    ibid_timer_start(&connection->handshake.standby.timer, timeout);
    ibid_task_post(&connection->peer->review);
}

static void send_step(struct ibid_connection *connection, enum step step)
{
    struct ibid_buffer *out = connection_output(connection);
    const size_t start = frame_begin(out, OP_MOVE);

    ibid_put_big(out, step, 1);
    if (step == STEP_TAKE)
        ibid_put_big(out, connection->peer->replies_received, 4);
    frame_end(out, start);
}

unsigned failover_cost(const struct ibid_connection *connection)
{
    return link_rank(connection->link) + connection->handshake.offer.rank;
}

bool peer_is_moving(const struct peer *peer)
{
    EACH_STANDBY (connection, peer)
        if (!connection->closed && connection->handshake.standby.standing >= STANDING_QUIETING)
            return true;
    return false;
}

/* The handshake, if any, in which this end has told `name` that it has no other connection. */
static struct ibid_connection *uncontested_handshake(const struct network *network, const char *name)
{
    IBID_LIST_EACH (link, &network->links, struct ibid_link, in_network)
        IBID_LIST_EACH (stranger, &link->strangers, struct ibid_connection, as_stranger)
            if (stranger->handshake.uncontested && !stranger->closed &&
                strcmp(stranger->handshake.name, name) == 0)
                return stranger;
    return NULL;
}

bool failover_is_contested(const struct network *network, const char *name)
{
    const struct peer *peer = peer_find(network, ibid_span_of(name));

    return (peer && (peer->session || peer_is_moving(peer))) || uncontested_handshake(network, name);
}

static void dismiss(struct ibid_connection *connection)
{
    if (!connection || connection->closed)
        return;
    connection->handshake.standby.standing = STANDING_DISMISSED;
    connection_close(connection, "another connection was chosen");
}

/* After this nothing but a standby can change the peer's count of replies. */
static void vacate(struct peer *peer)
{
    dismiss(uncontested_handshake(peer->network, peer->name));
    if (peer->session) {
        connection_close(peer->session->connection, "a newer connection took its place");
        session_end(peer->session);
    }
}

/* Every rival goes, since a claim that is still on its way over one of them would be out of date. */
static void promote(struct ibid_connection *connection)
{
    struct peer *peer = connection->peer;
    struct standby *standby = &connection->handshake.standby;

    standby->standing = STANDING_IN_USE;
    ibid_timer_stop(&standby->timer);
    ibid_list_remove(&standby->in_peer);
    EACH_STANDBY (rival, peer)
        dismiss(rival);
    IBID_LIST_EACH (link, &peer->network->links, struct ibid_link, in_network)
        IBID_LIST_EACH (stranger, &link->strangers, struct ibid_connection, as_stranger)
            if (strcmp(stranger->handshake.name, peer->name) == 0)
                dismiss(stranger);
    session_begin(connection, &connection->handshake.offer);
    link_connection_established(connection);
    handshake_destroy(&connection->handshake);
}

static void claim(struct ibid_connection *connection)
{
    vacate(connection->peer);
    send_step(connection, STEP_TAKE);
    enter(connection, STANDING_CLAIMED, connection->link->config->dead_after);
}

static void grant(struct ibid_connection *connection)
{
    vacate(connection->peer);
    send_step(connection, STEP_TAKE);
    promote(connection);
}

static struct ibid_connection *own_claim(const struct peer *peer)
{
    EACH_STANDBY (connection, peer)
        if (connection->dialled && stands(connection, STANDING_CLAIMED))
            return connection;
    return NULL;
}

static void continue_trial(struct ibid_connection *connection)
{
    const struct link_config *config = connection->link->config;
    const uint64_t left = MAX(connection->handshake.standby.until, now(connection)) - now(connection);

    enter(connection, STANDING_BY,
          MIN(left, MIN(config->keepalive, config->failback_after / CHECKS_IN_A_TRIAL)));
}

static void continue_quieting(struct ibid_connection *connection)
{
    struct standby *standby = &connection->handshake.standby;
    const struct session *session = connection->peer->session;

    if (session && session_is_asking(session) && now(connection) < standby->until) {
        ibid_timer_start(&standby->timer, QUIETING_INTERVAL);
    } else if (!connection->dialled) {
        send_step(connection, STEP_READY);
        enter(connection, STANDING_READY, LONGEST_QUIETING + connection->link->config->dead_after);
    } else if (own_claim(connection->peer)) {
        dismiss(connection);
    } else {
        standby->moved_at = now(connection);
        claim(connection);
    }
}

static void begin_quieting(struct ibid_connection *connection)
{
    connection->handshake.standby.until = now(connection) + LONGEST_QUIETING;
    enter(connection, STANDING_QUIETING, 0);
}

/* The session, if it is alive and belongs to another process than this standby. */
static struct session *session_of_another(const struct ibid_connection *connection)
{
    const struct peer *peer = connection->peer;
    const bool is_same =
        memcmp(peer->incarnation, connection->handshake.offer.incarnation, INCARNATION_SIZE) == 0;

    return peer->session && !peer->session->connection->closed && !is_same ? peer->session : NULL;
}

static void continue_challenge(struct ibid_connection *connection, struct session *session)
{
    struct standby *standby = &connection->handshake.standby;
    const struct peer *peer = connection->peer;
    const uint64_t wait = MIN(CHALLENGE_WAIT + 4 * peer->engagement.rtt, session->config->dead_after / 2);

    if (standby->challenged_session != peer->sessions) {
        standby->standing = STANDING_CHALLENGING;
        standby->challenged_session = peer->sessions;
        standby->challenge = pulse_challenge(session);
        standby->until = now(connection) + wait;
    }
    /* Only the pong shows life, since other bytes may have been sent long ago. They may be holding it up. */
    const uint64_t until = MAX(standby->until, session->pulse.heard_at + wait);
    if (pulse_has_answered(&session->pulse, standby->challenge)) {
        standby->standing = STANDING_NONE;
        connection_refuse(
            connection,
            "another process named %s is connected from %s, and still answers; if one is a copy of "
            "the other, give it a name and a secret of its own",
            peer->name, session->connection->remote);
    } else if (now(connection) < until) {
        ibid_timer_start(&standby->timer, until - now(connection));
    } else {
        grant(connection);
    }
}

static void on_timer(void *context)
{
    struct ibid_connection *connection = context;
    const uint64_t dead_after = connection->link->config->dead_after;

    if (stands(connection, STANDING_QUIETING)) {
        continue_quieting(connection);
    } else if (stands(connection, STANDING_CHALLENGING)) {
        ibid_task_post(&connection->peer->review);
    } else if (!stands(connection, STANDING_BY) || !connection->dialled) {
        connection_close(connection, "it fell silent while standing by");
    } else if (now(connection) < connection->handshake.standby.until) {
        send_step(connection, STEP_CHECK);
        enter(connection, STANDING_CHECKING, dead_after);
    } else {
        send_step(connection, STEP_PREPARE);
        enter(connection, STANDING_PREPARING, LONGEST_QUIETING + dead_after);
    }
}

void failover_admit(struct ibid_connection *connection)
{
    struct handshake *handshake = &connection->handshake;
    const struct ibid_link *link = connection->link;
    struct peer *peer = connection->peer;

    if (handshake->uncontested && !handshake->offer.contested) {
        promote(connection);
        return;
    }
    EACH_STANDBY (older, peer)
        if (older->link == link && older->dialled == connection->dialled)
            dismiss(older);
    ibid_list_append(&peer->standbys, &handshake->standby.in_peer);
    ibid_timer_init(&handshake->standby.timer, peer->network->loop, on_timer, connection);
    handshake->standby.standing = STANDING_BY;
    ibid_task_post(&peer->review);
    if (!connection->dialled)
        return;
    /* The other end has just said that it has no session, so this end's is dead. */
    if (!handshake->offer.contested)
        vacate(peer);
    /* Nothing is gained by a trial while the link in use refuses requests. */
    const bool is_urgent = peer->session && ration_stage(peer->session) == BUDGET_EXHAUSTED;
    handshake->standby.until =
        now(connection) + (is_urgent ? 0 : link->config->failback_after << link->setbacks);
    continue_trial(connection);
}

static bool receive_as_dialler(struct ibid_connection *connection, uint64_t step)
{
    if (stands(connection, STANDING_CLAIMED)) {
        /* Anything else answers what was asked before the claim. */
        if (step == STEP_TAKE)
            promote(connection);
    } else if (step == STEP_CHECK && stands(connection, STANDING_CHECKING)) {
        continue_trial(connection);
    } else if (step == STEP_READY && stands(connection, STANDING_PREPARING)) {
        begin_quieting(connection);
    } else {
        return false;
    }
    return true;
}

static bool receive_as_listener(struct ibid_connection *connection, uint64_t step)
{
    if (step == STEP_TAKE && connection->handshake.standby.standing < STANDING_CLAIMED)
        enter(connection, STANDING_CLAIMED, 2 * connection->link->config->dead_after);
    else if (step == STEP_CHECK && stands(connection, STANDING_BY))
        send_step(connection, STEP_CHECK);
    else if (step == STEP_PREPARE && stands(connection, STANDING_BY))
        begin_quieting(connection);
    else
        return false;
    return true;
}

bool failover_receive(struct ibid_connection *connection, const struct frame *frame)
{
    struct ibid_reader in = {.rest = frame->payload};
    const uint64_t step = ibid_take_big(&in, 1);

    if (step == STEP_TAKE)
        connection->handshake.offer.replies_received = (uint32_t)ibid_take_big(&in, 4);
    return frame->opcode == OP_MOVE && ibid_reader_finished(&in) &&
           (connection->dialled ? receive_as_dialler : receive_as_listener)(connection, step);
}

void failover_forget(struct ibid_connection *connection)
{
    struct standby *standby = &connection->handshake.standby;
    struct ibid_link *link = connection->link;

    ibid_timer_stop(&standby->timer);
    ibid_list_remove(&standby->in_peer);
    if (connection->peer)
        ibid_task_post(&connection->peer->review);
    if (standby->moved_at) {
        const bool was_steady =
            now(connection) - standby->moved_at >= STEADY_TRIALS * link->config->failback_after;
        link->setbacks = was_steady ? 0 : MIN(link->setbacks + 1, MOST_SETBACKS);
    }
}

/* When both ends claim at once, both pick the same winner. */
static bool prevails(const struct ibid_connection *theirs, const struct ibid_connection *ours)
{
    if (failover_cost(theirs) != failover_cost(ours))
        return failover_cost(theirs) < failover_cost(ours);
    return strcmp(theirs->peer->name, ibid_link_node(theirs->link)) < 0;
}

static void review_accepted(struct ibid_connection *connection)
{
    const struct ibid_connection *ours = own_claim(connection->peer);
    const bool has_claimed = stands(connection, STANDING_CLAIMED) || stands(connection, STANDING_CHALLENGING);
    struct session *other = session_of_another(connection);

    if (has_claimed && other)
        continue_challenge(connection, other);
    else if (has_claimed && (!ours || prevails(connection, ours)))
        grant(connection);
    else if (!connection->peer->session && !ibid_timer_running(&connection->handshake.standby.timer))
        ibid_timer_start(&connection->handshake.standby.timer, 2 * connection->link->config->dead_after);
}

void failover_review(void *context)
{
    struct peer *peer = context;
    struct ibid_connection *best = NULL;

    EACH_STANDBY (connection, peer)
        if (!connection->dialled)
            review_accepted(connection);
    EACH_STANDBY (connection, peer) {
        if (!connection->dialled || connection->closed)
            continue;
        if (peer->session && failover_cost(connection) >= failover_cost(peer->session->connection)) {
            connection->link->no_better_than = peer->sessions;
            dismiss(connection);
        } else if (!best || failover_cost(connection) < failover_cost(best)) {
            best = connection;
        }
    }
    if (best && !peer->session && !own_claim(peer))
        claim(best);
    IBID_LIST_EACH (watcher, &peer->network->watchers, struct peer_watcher, in_network)
        watcher->changed(watcher, peer);
}
