/* One way to reach peers. It owns its transport and its connections. */
#ifndef LINK_CONTROL_LINK_H
#define LINK_CONTROL_LINK_H

#include "link/control/state.h"

/* Adds a link to the end of the network's, to dial once it is given its rank. Blocks. Returns NULL with
 * `error` set on failure. The caller may set its carrier's `meter`, at any time before links_rank. */
struct ibid_link *link_open(struct network *network, const struct link_settings *settings,
                            struct ibid_error *error);

/* Ranks the network's links by their order, and has each dial that has not, or whose rank has changed. */
void links_rank(struct network *network);

/* Whether the link could take on `settings` without a new handshake, if their transport is the same. */
bool link_can_become(const struct ibid_link *link, const struct link_settings *settings);
void link_become(struct ibid_link *link, const struct link_settings *settings);

/* Makes it `departing`. It carries on with its sessions until it is closed. */
void link_depart(struct ibid_link *link);

/* Whether nothing waits to be sent on it. */
bool link_is_drained(const struct ibid_link *link);

/* Whether, besides that, no exchange is under way on it. */
bool link_is_idle(const struct ibid_link *link);

/* Ends its connections and frees it. Not from inside one of its own callbacks. */
void link_close(struct ibid_link *link);

#endif
