#include "router/pending_quota.h"

#include <ibid/hash.h>
#include <stdlib.h>

/* Known by its name's hash alone. Two names that collided would only split one share. */
struct pending_count {
    struct ibid_table_link link;
    size_t count;
};

static struct pending_count *find_count(const struct pending_quota *quota, uint64_t hash)
{
    struct ibid_table_link *link = ibid_table_first(&quota->by_name, hash);

    return link ? IBID_OWNER(link, struct pending_count, link) : NULL;
}

bool pending_quota_has_room(const struct pending_quota *quota, struct ibid_span name, size_t max_active)
{
    const struct pending_count *pending = find_count(quota, ibid_hash_nocase(name));

    return share_has_room(pending ? pending->count : 0, quota->count, max_active - max_active / 4);
}

struct pending_count *pending_quota_enter(struct pending_quota *quota, struct ibid_span name)
{
    const uint64_t hash = ibid_hash_nocase(name);
    struct pending_count *pending = find_count(quota, hash);

    if (!pending) {
        pending = ibid_alloc(sizeof *pending);
        ibid_table_add(&quota->by_name, &pending->link, hash);
    }
    pending->count++;
    quota->count++;
    return pending;
}

void pending_quota_leave(struct pending_quota *quota, struct pending_count *pending)
{
    if (!pending)
        return;
    if (!--pending->count) {
        ibid_table_remove(&quota->by_name, &pending->link);
        free(pending);
    }
    if (!--quota->count)
        ibid_table_free(&quota->by_name);
}
