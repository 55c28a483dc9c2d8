/* What a link does when its transport, its packet layer or one of its connections has news. */
#ifndef LINK_CONTROL_TRANSPORT_EVENTS_H
#define LINK_CONTROL_TRANSPORT_EVENTS_H

#include "link/control/state.h"
#include "packets/packets.h"

#define DEPARTED "its link was changed or removed"

extern const struct connection_callbacks link_connection_callbacks;
extern const struct packet_callbacks link_packet_callbacks; /* their context is the link */

#endif
