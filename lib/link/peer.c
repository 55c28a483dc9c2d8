#include "link/peer.h"

#include "link/connection/failover.h"

#include <ibid/hash.h>
#include <stdio.h>
#include <stdlib.h>

/* Well short of 0x464e5731, which would read as the magic. */
#define SEQ_LIMIT (UINT32_C(1) << 30)

void network_init(struct network *network, struct ibid_loop *loop, const struct config *config,
                  struct reference_pool *pool, network_answerer *answer, void *context)
{
    *network = (struct network){.loop = loop,
                                .config = config,
                                .pool = pool,
                                .answer = answer,
                                .context = context,
                                .began_at = ibid_loop_now(loop),
                                .seq_limit = SEQ_LIMIT};
    ibid_random_fill(network->incarnation, INCARNATION_SIZE);
    ibid_list_init(&network->peers);
    ibid_list_init(&network->links);
    ibid_list_init(&network->watchers);
}

void network_destroy(struct network *network)
{
    IBID_LIST_EACH (peer, &network->peers, struct peer, in_network) {
        ibid_task_cancel(&peer->review);
        journal_clear(&peer->journal);
        references_destroy(&peer->asked);
        references_destroy(&peer->answered);
        free(peer);
    }
    ibid_table_free(&network->by_name);
    costs_free(&network->costs);
}

struct peer *peer_find(const struct network *network, struct ibid_span name)
{
    IBID_TABLE_EACH (peer, &network->by_name, ibid_hash_nocase(name), struct peer, by_name)
        if (ibid_span_is(name, peer->name))
            return peer;
    return NULL;
}

struct peer *peer_find_nocase(const struct network *network, struct ibid_span name)
{
    struct peer *found = NULL;

    IBID_TABLE_EACH (peer, &network->by_name, ibid_hash_nocase(name), struct peer, by_name)
        if (found ? ibid_span_is(name, peer->name) : ibid_span_is_nocase(name, peer->name))
            found = peer;
    return found;
}

const struct peer *peer_find_namesake(const struct network *network, const char *name)
{
    IBID_TABLE_EACH (peer, &network->by_name, ibid_hash_nocase(ibid_span_of(name)), struct peer, by_name)
        if (peer->session && strcmp(peer->name, name) != 0 &&
            ibid_span_is_nocase(ibid_span_of(name), peer->name))
            return peer;
    return NULL;
}

struct peer *peer_get(struct network *network, const char *name)
{
    struct peer *peer = peer_find(network, ibid_span_of(name));

    if (peer)
        return peer;
    peer = ibid_alloc(sizeof *peer);
    peer->network = network;
    snprintf(peer->name, sizeof peer->name, "%s", name);
    ibid_list_init(&peer->standbys);
    ibid_task_init(&peer->review, network->loop, failover_review, peer);
    references_init(&peer->asked, network->pool, peer->name, ROLE_ASKER);
    references_init(&peer->answered, network->pool, peer->name, ROLE_ANSWERER);
    journal_init(&peer->journal, &peer->answered);
    ibid_table_add(&network->by_name, &peer->by_name, ibid_hash_nocase(ibid_span_of(name)));
    ibid_list_append(&network->peers, &peer->in_network);
    return peer;
}
