/* Routes for `via: mesh`, learnt from the neighbours' tables and kept fresh by waves. */
#ifndef MESH_MESH_H
#define MESH_MESH_H

#include "paths.h"
#include "router/router.h"

/* Joins the router and its network. It meets each peer at that peer's next review. */
struct mesh *mesh_new(struct router *router, struct network *network);

/* The config has changed. If it now has no `mesh`, this lies idle. */
void mesh_reconsider(struct mesh *mesh);

/* The links must be closed, and the loop settled. Accepts NULL. */
void mesh_free(struct mesh *mesh);

/* Borrowed until the loop next runs. */
const struct paths *mesh_routes(const struct mesh *mesh);

#endif
