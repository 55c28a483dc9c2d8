#include "link/dialling.h"

#include "link/secrets.h"
#include "link/session/session.h"
#include "runtime/runtime.h"

#include <sys/param.h>

#define FIRST_BACKOFF (100 * IBID_MILLISECOND)
/* A connection that lasted this long earns a quick redial. */
#define STEADY_AFTER (5 * IBID_SECOND)
/* What a link gives each better one, at start and when the peer is lost. */
#define HEAD_START (2 * IBID_SECOND)
/* Handshakes cost bytes, so with no budget left those that lead nowhere grow this rare. */
#define THRIFTY_BACKOFF (900 * IBID_SECOND)
#define THRIFTY_STEADY_AFTER (120 * IBID_SECOND)

/* Counts those before `end`, or all if that is NULL. */
static unsigned count_links_to(const struct network *network, const char *name, const struct ibid_link *end)
{
    unsigned count = 0;

    IBID_LIST_EACH (link, &network->links, struct ibid_link, in_network) {
        if (link == end)
            break;
        count += !link->departing && (!link->config->peer || strcmp(link->config->peer, name) == 0);
    }
    return count;
}

unsigned link_count_to(const struct peer *peer)
{
    return count_links_to(peer->network, peer->name, NULL);
}

unsigned link_place(const struct ibid_link *link)
{
    const struct link_config *config = link->config;

    return config->dials ? MIN(count_links_to(link->network, config->peer, link), EXHAUSTED_RANK - 1) : 0;
}

unsigned link_rank(const struct ibid_link *link)
{
    return link->rank + (budget_stage(link->budget) == BUDGET_EXHAUSTED ? EXHAUSTED_RANK : 0);
}

static uint64_t longest_backoff(const struct ibid_link *link)
{
    return MAX(link->config->redial_max, link->dials_in_debt ? THRIFTY_BACKOFF : 0);
}

/* The pause is partly random, so that a fleet does not come back all at once. */
void dialling_schedule(struct ibid_link *link, uint64_t head_start)
{
    if (!link->config->dials || link->departing || link->dialling || ibid_timer_running(&link->redial))
        return;
    const uint64_t pause = MAX(FIRST_BACKOFF, MIN(link->backoff, longest_backoff(link)));
    ibid_timer_start(&link->redial,
                     head_start + pause / 2 + ibid_loop_random(ibid_link_loop(link)) % (pause / 2));
    link->backoff = pause + pause / 2;
}

void links_reconsider(const struct peer *peer)
{
    IBID_LIST_EACH (link, &peer->network->links, struct ibid_link, in_network) {
        if (!link->config->dials || strcmp(link->config->peer, peer->name) != 0 ||
            !ibid_list_empty(&link->connections))
            continue;
        link->no_better_than = 0;
        if (link->dials_in_debt && link_rank(link) < EXHAUSTED_RANK) {
            link->dials_in_debt = false;
            ibid_timer_stop(&link->redial);
        }
        dialling_schedule(link, 0);
    }
}

static bool may_improve(const struct ibid_link *link, const struct peer *peer)
{
    return !peer->session || (link_rank(link) < failover_cost(peer->session->connection) &&
                              link->no_better_than != peer->sessions);
}

static void dial(void *context)
{
    struct ibid_link *link = context;
    const struct peer *peer = peer_get(link->network, link->config->peer);

    if (!may_improve(link, peer) || !ibid_list_empty(&link->connections))
        return;
    if (peer_is_moving(peer)) {
        dialling_schedule(link, 0);
        return;
    }
    link->dialling = true;
    if (link_dial_secret(link))
        link->transport->dial(link->state);
    else
        ibid_link_dial_failed(link, "the link has no secret");
}

void ibid_link_dial_failed(struct ibid_link *link, const char *why)
{
    link->dialling = link->dials_in_debt = false;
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
    if (link->config->dials && !link->dialling &&
        (!link->ranked || link->rank != place || !ibid_timer_running(&link->redial)))
        ibid_timer_start(&link->redial, place * HEAD_START);
    link->no_better_than = 0;
    link->rank = place;
    link->ranked = true;
}

void dialling_after_loss(const struct ibid_connection *connection)
{
    const struct ibid_link *link = connection->link;
    const struct peer *peer = connection->peer;
    const bool was_steady = ibid_loop_now(ibid_link_loop(link)) - connection->began_at >=
                            (link->dials_in_debt ? THRIFTY_STEADY_AFTER : STEADY_AFTER);

    IBID_LIST_EACH (other, &link->network->links, struct ibid_link, in_network) {
        if (!other->config->peer || strcmp(other->config->peer, peer->name) != 0)
            continue;
        if (was_steady)
            other->backoff = FIRST_BACKOFF;
        dialling_schedule(other, (other->rank - MIN(other->rank, failover_cost(connection))) * HEAD_START);
    }
}

void dialling_hurry(struct ibid_link *link)
{
    if (ibid_timer_running(&link->redial))
        ibid_timer_start(&link->redial, link->backoff = FIRST_BACKOFF);
}
