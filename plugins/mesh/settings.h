/* The config's top-level `mesh`. */
#ifndef MESH_SETTINGS_H
#define MESH_SETTINGS_H

#include <ibid/config.h>

enum { MAX_HOST = 253, MAX_ROUTES = 4096 };

struct mesh_settings {
    struct ibid_texts advertise;
    struct ibid_texts accept;
    struct ibid_pairs accept_from;
    uint64_t debounce;
};

extern const struct ibid_keys mesh_keys;

/* All zero if the config has no `mesh`. */
const struct mesh_settings *settings_of(const struct ibid_config *config);

/* The service's `check_config`. */
bool settings_check_neighbours(const void *unused, const struct ibid_config *config,
                               struct ibid_error *error);

/* Whether the mesh can carry a route to `host`. */
bool host_is_routable(struct ibid_span host);

#endif
