#include "router/pending_quota.h"

#include "link/peer.h"

#include <ibid/hash.h>
#include <stdlib.h>

/* Known by its name's hash alone. Two names that collided would only split one share. */
struct party {
    struct ibid_table_link link;
    size_t count;
};

static struct party *find_party(const struct lobby *lobby, uint64_t hash)
{
    struct ibid_table_link *link = ibid_table_first(&lobby->parties, hash);

    return link ? IBID_OWNER(link, struct party, link) : NULL;
}

bool lobby_has_room(const struct lobby *lobby, struct ibid_span name, size_t max_active)
{
    const struct party *party = find_party(lobby, ibid_hash_nocase(name));

    return share_has_room(party ? party->count : 0, lobby->count, max_active - max_active / 4);
}

struct party *lobby_enter(struct lobby *lobby, struct ibid_span name)
{
    const uint64_t hash = ibid_hash_nocase(name);
    struct party *party = find_party(lobby, hash);

    if (!party) {
        party = ibid_alloc(sizeof *party);
        ibid_table_add(&lobby->parties, &party->link, hash);
    }
    party->count++;
    lobby->count++;
    return party;
}

void lobby_leave(struct lobby *lobby, struct party *party)
{
    if (!party)
        return;
    if (!--party->count) {
        ibid_table_remove(&lobby->parties, &party->link);
        free(party);
    }
    if (!--lobby->count)
        ibid_table_free(&lobby->parties);
}
