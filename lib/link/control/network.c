#include "link/control/network.h"

#include "link/control/control_endpoint.h"
#include "link/control/dialling.h"
#include "link/control/failover.h"

/* Well short of 0x464e5731, which would read as the magic. */
#define SEQ_LIMIT (UINT32_C(1) << 30)

static void review(void *context)
{
    struct peer *peer = context;

    failover_review(peer);
    control_endpoint_amend(peer);
    peer->network->callbacks->peer_changed(peer->network->context, peer);
}

void network_init(struct network *network)
{
    network->review = review;
    network->began_at = ibid_loop_now(network->loop);
    network->seq_limit = SEQ_LIMIT;
    ibid_random_fill(network->incarnation, INCARNATION_SIZE);
    ibid_list_init(&network->peers);
    ibid_list_init(&network->links);
}

void network_destroy(struct network *network)
{
    IBID_LIST_EACH (peer, &network->peers, struct peer, in_network)
        peer_free(peer);
    ibid_table_free(&network->by_name);
    costs_free(&network->costs);
}

static bool leads_to(const struct ibid_meter *meter, const struct peer *peer)
{
    EACH_LINK (link, peer->network)
        if (link->carrier.meter == meter &&
            (!link->settings->peer || strcmp(link->settings->peer, peer->name) == 0))
            return true;
    return false;
}

/* A peer that is on another link is told too, since it may be the one to dial this one. */
void network_review_budgets(struct network *network, const struct ibid_meter *meter)
{
    IBID_LIST_EACH (peer, &network->peers, struct peer, in_network) {
        if (meter && !leads_to(meter, peer))
            continue;
        if (peer->session && !peer->session->connection->closed)
            budget_policy_review(peer->session);
        else
            links_reconsider(peer);
    }
}
