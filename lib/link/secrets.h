/* A link's secrets, and the names that they admit. */
#ifndef LINK_SECRETS_H
#define LINK_SECRETS_H

#include "link/link.h"

/* Sets the link's `secrets`. When they change, connections that are no longer admitted are closed. Blocks. */
void link_watch_secrets(struct ibid_link *link);
/* Whether the two entries take their secrets from different places. */
bool link_secrets_differ(const struct link_config *a, const struct link_config *b);

/* The secret to dial with, borrowed for the moment; NULL if the link has none left. */
const struct secret *link_dial_secret(const struct ibid_link *link);
/* Whether one of the link's secrets proves this name. A secret that a whole fleet shares does not prove a
 * name that another link keeps for secrets of its own. */
bool link_admits(const struct ibid_link *link, const struct secret *secret, const char *name);
void link_close_unadmitted(struct ibid_link *link);

#endif
