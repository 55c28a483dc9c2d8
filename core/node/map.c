#include "node/node.h"

#include <ibid/file.h>
#include <ibid/map.h>
#include <pthread.h>
#include <stdlib.h>

struct ibid_map {
    struct store store;
    void *settings; /* a copy of the store's */
    char *folder;
    pthread_mutex_t lock;
};

static struct ibid_map *new_map(struct ibid_node *node, const char *folder, struct ibid_error *error)
{
    const struct plugin_use *use = config_durable_store(node->first_config, error);

    if (!use)
        return NULL;
    const struct ibid_store *plugin = &use->plugin->store;
    struct ibid_map *map = ibid_alloc(sizeof *map);
    map->store.plugin = plugin;
    map->settings = ibid_alloc(plugin->options.size + 1);
    if (plugin->options.size)
        memcpy(map->settings, use->settings, plugin->options.size);
    map->folder = ibid_format("%s/%s/%s", ibid_node_state_dir(node), folder, plugin->name);
    pthread_mutex_init(&map->lock, NULL);
    return map;
}

struct ibid_map *ibid_map_new(struct ibid_node *node, const char *folder, struct ibid_error *error)
{
    struct ibid_map *map = new_map(node, folder, error);
    const uint64_t no_bound = INT64_MAX;

    if (!map)
        return NULL;
    for (const struct ibid_option *row = map->store.plugin->options.rows; row && row->name; row++)
        if (row->type == IBID_OPTION_SIZE && strcmp(row->name, "max_size") == 0)
            memcpy((char *)map->settings + row->offset, &no_bound, sizeof no_bound);
    return map;
}

bool ibid_map_try_open(struct ibid_map *map, struct ibid_error *error)
{
    pthread_mutex_lock(&map->lock);
    if (!map->store.state && ibid_folder_make(map->folder, error))
        map->store.state = map->store.plugin->open(map->settings, map->folder, error);
    const bool is_open = map->store.state != NULL;
    pthread_mutex_unlock(&map->lock);
    return is_open;
}

struct ibid_map *ibid_map_open(struct ibid_node *node, const char *folder, struct ibid_error *error)
{
    struct ibid_map *map = new_map(node, folder, error);

    if (!map || !ibid_map_try_open(map, error)) {
        ibid_map_close(map);
        return NULL;
    }
    /* The service may have made its folder itself. A disk that cannot sync fails the first durable change. */
    ibid_path_sync(ibid_node_state_dir(node), &(struct ibid_error){0});
    return map;
}

const char *ibid_map_folder(const struct ibid_map *map)
{
    return map->folder;
}

void ibid_map_close(struct ibid_map *map)
{
    if (!map)
        return;
    store_close(&map->store);
    pthread_mutex_destroy(&map->lock);
    free(map->settings);
    free(map->folder);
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
