/* A link's secrets, and the names that they admit. */
#ifndef LINK_CONTROL_SECRETS_H
#define LINK_CONTROL_SECRETS_H

#include "link/control/state.h"

/* The file or folder. */
struct ibid_span link_secrets_path(const struct link_settings *settings);

/* Whether the two take their secrets from different places. */
bool link_secrets_differ(const struct link_settings *a, const struct link_settings *b);

/* The secret to dial with, borrowed for the moment; NULL if the link has none left. */
const struct secret *link_dial_secret(const struct ibid_link *link);
/* Whether one of the link's secrets proves this name. A secret that a whole fleet shares does not prove a
 * name that another link keeps for secrets of its own. */
bool link_admits(const struct ibid_link *link, const struct secret *secret, const char *name);
void link_close_unadmitted(struct ibid_link *link);

#endif
