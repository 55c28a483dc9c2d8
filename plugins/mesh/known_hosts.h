/* The hosts that have had a route, so that one that is out of reach can be told from one that is unknown. */
#ifndef MESH_KNOWN_HOSTS_H
#define MESH_KNOWN_HOSTS_H

#include "paths.h"

/* A zeroed one is empty. */
struct known_hosts {
    uint64_t *hashes; /* of the hosts that have a route, and then of the rest, the latest lost first */
    size_t count;
};

/* Takes in the routes as they now are. If there is no room, forgets the hosts that were lost longest ago. */
void known_hosts_note(struct known_hosts *known, const struct paths *routes);

bool known_hosts_has(const struct known_hosts *known, struct ibid_span host);

void known_hosts_free(struct known_hosts *known);

#endif
