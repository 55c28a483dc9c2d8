/* Counts the requests that are held for a link, by whom they wait for. Together they get three quarters of
 * max_active, and those for one name get a share of that, so that an absent peer costs no other its turn. */
#ifndef ROUTER_PENDING_QUOTA_H
#define ROUTER_PENDING_QUOTA_H

#include <ibid/span.h>
#include <ibid/table.h>

/* Whether a peer that holds `own` of `limit`, of which `all` is taken, may take more. One alone stops at
 * three quarters, and the next at three quarters of the rest. */
static inline bool share_has_room(size_t own, size_t all, size_t limit)
{
    return all < limit && own < 3 * (limit - all);
}

/* A zeroed one is ready, and an empty one holds no memory. */
struct pending_quota {
    struct ibid_table by_name;
    size_t count;
};

/* Whether one more for `name`, in any case, would be within its share. */
bool pending_quota_has_room(const struct pending_quota *quota, struct ibid_span name, size_t max_active);

/* Counts one more for `name`, room or not. */
struct pending_count *pending_quota_enter(struct pending_quota *quota, struct ibid_span name);

/* Once for each entry. Accepts NULL. */
void pending_quota_leave(struct pending_quota *quota, struct pending_count *pending);

#endif
