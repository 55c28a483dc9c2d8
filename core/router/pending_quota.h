/* Counts the requests that are held for a link, by whom they wait for. Together they get three quarters of
 * max_active, and those for one name get a share of that, so that an absent peer costs no other its turn. */
#ifndef ROUTER_PENDING_QUOTA_H
#define ROUTER_PENDING_QUOTA_H

#include <ibid/table.h>
#include <ibid/span.h>

/* A zeroed one is ready, and an empty one holds no memory. */
struct lobby {
    struct ibid_table parties;
    size_t count;
};

/* Whether one more for `name`, in any case, would be within its share. */
bool lobby_has_room(const struct lobby *lobby, struct ibid_span name, size_t max_active);

/* Counts one more for `name`, room or not. */
struct party *lobby_enter(struct lobby *lobby, struct ibid_span name);

/* Once for each entry. Accepts NULL. */
void lobby_leave(struct lobby *lobby, struct party *party);

#endif
