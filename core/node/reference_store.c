#include "node/reference_store.h"

#include <ibid/file.h>
#include <stdlib.h>

struct reference_store {
    const struct config *config;
    struct store configured; /* with no state until it has been opened */
};

static bool open_configured(struct reference_store *store, struct ibid_error *error)
{
    const struct plugin_use *use = &store->config->store;

    return store->configured.state || store_open(&store->configured, &use->plugin->store, use->settings,
                                                 store->config->state_dir, error);
}

static bool apply(void *state, const struct ibid_change *changes, size_t count, bool durable,
                  struct ibid_error *error)
{
    struct reference_store *store = state;
    bool adds = false;

    for (size_t i = 0; i < count; i++)
        adds |= !changes[i].remove;
    if (adds && !ibid_disk_has_room(store->config->state_dir, error))
        return false;
    return open_configured(store, error) &&
           store->configured.plugin->apply(store->configured.state, changes, count, durable, error);
}

static bool scan(void *state, struct ibid_span from, ibid_store_visitor *visit, void *context,
                 struct ibid_error *error)
{
    const struct store *configured = &((struct reference_store *)state)->configured;

    return !configured->state || configured->plugin->scan(configured->state, from, visit, context, error);
}

static void close_store(void *state)
{
    store_close(&((struct reference_store *)state)->configured);
    free(state);
}

bool reference_store_open(struct store *store, const struct config *config, struct ibid_error *error)
{
    static const struct ibid_store sparing = {.apply = apply, .scan = scan, .close = close_store};
    const struct ibid_store *plugin = &config->store.plugin->store;
    struct ibid_error trouble;

    ibid_list_init(&store->jobs);
    if (plugin->is_volatile) {
        char *folder = ibid_format("%s/%s", config->state_dir, plugin->name);
        store->plugin = plugin;
        if (ibid_folder_make(folder, error) || !ibid_disk_has_room(config->state_dir, &trouble))
            store->state = plugin->open(config->store.settings, folder, error);
        free(folder);
        return store->state != NULL;
    }
    struct reference_store *own = ibid_alloc(sizeof *own);
    own->config = config;
    store->plugin = &sparing;
    store->state = own;
    const bool is_open = open_configured(own, error);
    if (ibid_disk_has_room(config->state_dir, &trouble))
        return is_open;
    ibid_log(IBID_WARNING, "%s, so references are not stored and a restart will cost more bytes",
             trouble.text);
    return true;
}
