/* Routes for `via: mesh`, learnt from the neighbours' tables and kept fresh by waves. */
#ifndef MESH_MESH_H
#define MESH_MESH_H

#include "mesh/paths.h"
#include "router/router.h"

/* Joins the router and its network, whose links must not be open yet. */
struct mesh *mesh_new(struct router *router, struct network *network);

/* The links must be closed, and the loop settled. Accepts NULL. */
void mesh_free(struct mesh *mesh);

/* Borrowed until the loop next runs. */
const struct paths *mesh_routes(const struct mesh *mesh);

#endif
