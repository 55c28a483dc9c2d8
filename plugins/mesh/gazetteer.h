/* The hosts that have had a route, so that one that is out of reach can be told from one that is unknown. */
#ifndef MESH_GAZETTEER_H
#define MESH_GAZETTEER_H

#include "paths.h"

/* A zeroed one is empty. */
struct gazetteer {
    uint64_t *hashes; /* of the hosts that have a route, and then of the rest, the latest lost first */
    size_t count;
};

/* Takes in the routes as they now are. If there is no room, forgets the hosts that were lost longest ago. */
void gazetteer_note(struct gazetteer *gazetteer, const struct paths *routes);

bool gazetteer_has(const struct gazetteer *gazetteer, struct ibid_span host);

void gazetteer_free(struct gazetteer *gazetteer);

#endif
