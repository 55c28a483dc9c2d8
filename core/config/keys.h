/* The keys of a config that plugins own. */
#ifndef CONFIG_KEYS_H
#define CONFIG_KEYS_H

#include "config/options.h"
#include "plugin/loader.h"

enum { MAX_KEY_OWNERS = 16 };

struct config;

/* A plugin whose keys one generation of the config may have. */
struct key_owner {
    const union plugin *plugin;
    const struct ibid_service *service; /* the plugin, or the service that it brings */
    struct ibid_config view;
    struct ibid_link_entry *links; /* those of `view` */
    struct ibid_pipeline_entry *pipelines;
    const struct config *config;
};

enum key_place { AT_TOP_LEVEL, IN_LINK, IN_PIPELINE };

/* Loads the plugins whose keys every config has, and those that a key of `config->root` is named after. */
bool key_owners_load(const struct source *source, struct config *config);

/* As options_read, with the key owners' tables for that place between the core's and a plugin's own. `index`
 * is that of the link or pipeline. A key that the plugin has too is the plugin's alone. */
bool keys_read(const struct source *source, struct config *config, enum key_place place, size_t index,
               const struct tree *map, const char *what, struct option_target core,
               struct option_target plugin);

/* Sets `owner` up for a plugin that has no settings in the config's keys. The config must be whole. */
void key_owner_show(struct key_owner *owner, struct config *config);

/* Completes the owners' views once the whole config has been read, and has them check it. */
bool key_owners_check(const struct source *source, struct config *config);

/* The owner whose service has this name, or NULL. */
const struct key_owner *key_owner_named(const struct config *config, const char *name);

#endif
