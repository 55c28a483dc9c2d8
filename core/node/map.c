#include "node/node.h"

#include <ibid/file.h>
#include <ibid/map.h>
#include <pthread.h>
#include <stdlib.h>

struct ibid_map {
    struct store store;
    pthread_mutex_t lock;
};

struct ibid_map *ibid_map_open(struct ibid_node *node, const char *folder, struct ibid_error *error)
{
    const struct plugin_use *use = config_durable_store(node->first_config, error);
    struct ibid_map *map = ibid_alloc(sizeof *map);
    char *path = ibid_format("%s/%s", ibid_node_state_dir(node), folder);

    pthread_mutex_init(&map->lock, NULL);
    if (!use || !store_open(&map->store, &use->plugin->store, use->settings, path, error)) {
        ibid_map_close(map);
        map = NULL;
    }
    /* The service may have made its folder itself. A disk that cannot sync fails the first durable change. */
    if (map)
        ibid_path_sync(ibid_node_state_dir(node), &(struct ibid_error){0});
    free(path);
    return map;
}

void ibid_map_close(struct ibid_map *map)
{
    if (!map)
        return;
    store_close(&map->store);
    pthread_mutex_destroy(&map->lock);
    free(map);
}

bool ibid_map_apply(struct ibid_map *map, const struct ibid_change *changes, size_t count, bool durable,
                    struct ibid_error *error)
{
    pthread_mutex_lock(&map->lock);
    const bool applied = map->store.plugin->apply(map->store.state, changes, count, durable, error);
    pthread_mutex_unlock(&map->lock);
    return applied;
}

bool ibid_map_scan(struct ibid_map *map, struct ibid_span from, ibid_store_visitor *visit, void *context,
                   struct ibid_error *error)
{
    pthread_mutex_lock(&map->lock);
    const bool scanned = map->store.plugin->scan(map->store.state, from, visit, context, error);
    pthread_mutex_unlock(&map->lock);
    return scanned;
}

bool ibid_map_get(struct ibid_map *map, struct ibid_span key, struct ibid_buffer *value,
                  struct ibid_error *error)
{
    pthread_mutex_lock(&map->lock);
    const bool read = store_get(&map->store, key, value, error);
    pthread_mutex_unlock(&map->lock);
    return read;
}
