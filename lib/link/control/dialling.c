#include "link/control/dialling.h"

#include "link/control/secrets.h"
#include "packets/packets.h"

#include <sys/param.h>

#define FIRST_BACKOFF (100 * IBID_MILLISECOND)
/* A connection that lasted this long earns a quick redial. */
#define STEADY_AFTER (5 * IBID_SECOND)
/* What a link gives each better one, at start and when the peer is lost. */
#define HEAD_START (2 * IBID_SECOND)
/* Handshakes cost bytes, so with no budget left those that lead nowhere grow this rare. */
#define OVER_BUDGET_BACKOFF (900 * IBID_SECOND)
#define OVER_BUDGET_STEADY_AFTER (120 * IBID_SECOND)

/* Counts those before `end`, or all if that is NULL. */
static unsigned count_links_to(const struct network *network, const char *name, const struct ibid_link *end)
{
    unsigned count = 0;

    EACH_LINK (link, network) {
        if (link == end)
            break;
        count += !link->departing && (!link->settings->peer || strcmp(link->settings->peer, name) == 0);
    }
    return count;
}

unsigned link_count_to(const struct peer *peer)
{
    return count_links_to(peer->network, peer->name, NULL);
}

unsigned link_place(const struct ibid_link *link)
{
    const struct link_settings *settings = link->settings;

    return settings->dials ? MIN(count_links_to(link->network, settings->peer, link), EXHAUSTED_RANK - 1) : 0;
}

static uint64_t longest_backoff(const struct ibid_link *link)
{
    return MAX(link->settings->redial_max, link->dials_over_budget ? OVER_BUDGET_BACKOFF : 0);
}

/* The pause is partly random, so that a fleet does not come back all at once. It grows more slowly than
 * ibid_back_off, since a link is often back within seconds. */
void dialling_schedule(struct ibid_link *link, uint64_t head_start)
{
    if (!link->settings->dials || link->departing || link->dialling || ibid_timer_running(&link->redial))
        return;
    const uint64_t pause = MAX(FIRST_BACKOFF, MIN(link->backoff, longest_backoff(link)));
    ibid_timer_start(&link->redial,
                     head_start + pause / 2 + ibid_loop_random(ibid_link_loop(link)) % (pause / 2));
    link->backoff = pause + pause / 2;
}

void links_reconsider(const struct peer *peer)
{
    EACH_LINK (link, peer->network) {
        if (!link->settings->dials || strcmp(link->settings->peer, peer->name) != 0 ||
            !ibid_list_empty(&link->connections))
            continue;
        link->no_better_than = 0;
        if (link->dials_over_budget && link_rank(link) < EXHAUSTED_RANK) {
            link->dials_over_budget = false;
            ibid_timer_stop(&link->redial);
        }
        dialling_schedule(link, 0);
    }
}

static bool may_improve(const struct ibid_link *link, const struct peer *peer)
{
    return !peer->session || (link_rank(link) < connection_cost(connection_of(peer->session)) &&
                              link->no_better_than != peer->sessions);
}

static void dial(void *context)
{
    struct ibid_link *link = context;
    const struct peer *peer = peer_get(link->network, link->settings->peer);
    const struct secret *secret = link_dial_secret(link);

    if (!may_improve(link, peer) || !ibid_list_empty(&link->connections))
        return;
    if (peer_is_moving(peer)) {
        dialling_schedule(link, 0);
        return;
    }
    link->dialling = true;
    if (!secret)
        ibid_link_dial_failed(link, "the link has no secret");
    else if (link->packets)
        packet_layer_dial(link->packets, secret);
    else
        link->settings->transport->dial(link->state);
}

void ibid_link_dial_failed(struct ibid_link *link, const char *why)
{
    link->dialling = link->dials_over_budget = false;
    link_complain(link, NULL, why);
    dialling_schedule(link, 0);
}

void dialling_init(struct ibid_link *link)
{
    link->backoff = FIRST_BACKOFF;
    ibid_timer_init(&link->redial, ibid_link_loop(link), dial, link);
}

void dialling_set_rank(struct ibid_link *link, unsigned place)
{
    if (link->settings->dials && !link->dialling &&
        (!link->ranked || link->rank != place || !ibid_timer_running(&link->redial)))
        ibid_timer_start(&link->redial, place * HEAD_START);
    link->no_better_than = 0;
    link->rank = place;
    link->ranked = true;
}

void dialling_after_loss(const struct link_connection *connection)
{
    const struct ibid_link *link = connection->link;
    const struct peer *peer = connection->peer;
    const bool was_steady = ibid_loop_now(ibid_link_loop(link)) - connection->base.began_at >=
                            (link->dials_over_budget ? OVER_BUDGET_STEADY_AFTER : STEADY_AFTER);

    EACH_LINK (other, link->network) {
        if (!other->settings->peer || strcmp(other->settings->peer, peer->name) != 0)
            continue;
        if (was_steady)
            other->backoff = FIRST_BACKOFF;
        dialling_schedule(other, (other->rank - MIN(other->rank, connection_cost(connection))) * HEAD_START);
    }
}

void dialling_hurry(struct ibid_link *link)
{
    if (ibid_timer_running(&link->redial))
        ibid_timer_start(&link->redial, link->backoff = FIRST_BACKOFF);
}
