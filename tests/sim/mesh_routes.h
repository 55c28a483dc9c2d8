/* A site's routes, as its status shows them. */
#ifndef SIM_MESH_ROUTES_H
#define SIM_MESH_ROUTES_H

#include "site.h"

struct shown_route {
    const char *host;
    const char *neighbour;
    size_t hops;
};

struct shown_routes {
    struct shown_route *items;
    size_t count;
};

/* They belong to the world. */
struct shown_routes routes_of(const struct site *site);

/* NULL if there is none. */
const struct shown_route *route_to(struct shown_routes routes, const char *host);

#endif
