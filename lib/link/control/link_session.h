/* Joins the session layer to the exchanges and the link above it. */
#ifndef LINK_CONTROL_LINK_SESSION_H
#define LINK_CONTROL_LINK_SESSION_H

#include "link/control/state.h"

/* Makes the connection its peer's session. The peer must have none. */
void link_session_begin(struct link_connection *connection);

#endif
