/* Tells a neighbour when a reload has changed what the handshake offered it, so that the connection can stay.
 */
#ifndef LINK_AMENDMENTS_H
#define LINK_AMENDMENTS_H

#include "link/control_endpoint.h"

/* Keep it inside its owner, for as long as the network. */
struct amendments {
    struct peer_watcher watcher;
    struct desk desk;
};

/* From now on, each review of a peer sends it an amendment if one is due. */
void amendments_init(struct amendments *amendments, struct network *network, struct ibid_list *desks);

#endif
