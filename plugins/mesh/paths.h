/* Path vectors: which neighbour leads to a host, and by way of whom. Between nodes a table is text, a line to
 * a host: the host, then a space and the nodes beyond the writer if there are any. */
#ifndef MESH_PATHS_H
#define MESH_PATHS_H

#include "settings.h"

#include <ibid/buffer.h>

/* It borrows the neighbour's name, and its spans point into that neighbour's table. */
struct path {
    struct ibid_span host;
    const char *neighbour;
    struct ibid_span beyond; /* names, separated by commas */
    size_t hops;
};

/* A zeroed one is empty. */
struct paths {
    struct path *items;
    size_t count;
};

/* Sets `paths` to what the config lets this node believe of a neighbour's table, less any path that is
 * malformed, too long, or leads back through this node. */
void paths_read(struct paths *paths, const struct ibid_config *config, const char *neighbour,
                struct ibid_span table);

/* Takes over a buffer of paths, and keeps the shortest path to each of the first MAX_ROUTES hosts, in their
 * order. Of equals it keeps the one whose neighbour's name comes first. */
void paths_choose(struct paths *chosen, struct ibid_buffer offered);

/* Among chosen paths. NULL if there is none. */
const struct path *paths_find(const struct paths *paths, struct ibid_span host);

/* Writes the table for `reader`: this node's own hosts, and then the chosen paths that it would relay for it,
 * as far as a reader would read. */
void paths_write(const struct paths *paths, const struct ibid_config *config, const char *reader,
                 struct ibid_buffer *table);

/* Writes them as the status shows them. */
void paths_write_json(const struct paths *paths, struct ibid_buffer *json);

void paths_free(struct paths *paths);

#endif
