/* One generation of a node's configuration. It never changes, and lasts as long as anything holds it. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "codec/codec.h"
#include "config/budget_config.h"
#include "config/tree.h"
#include "plugin/loader.h"

/* A plugin with the settings that the config gives it. */
struct plugin_use {
    const union plugin *plugin;
    void *settings;
    const char *type;
    unsigned line;
};

enum link_mode { MODE_AUTO, MODE_SEMANTIC, MODE_FAST };
enum link_security { SECURITY_TLS, SECURITY_PLAIN };
enum link_wire { WIRE_COMPACT, WIRE_STRICT };
enum compare { COMPARE_EXACT, COMPARE_CANONICAL };
enum users { USERS_MANY, USERS_ONE };

struct engagement_settings {
    uint64_t enter;
    uint64_t leave;
    uint64_t hold_down;
};

struct link_config {
    struct plugin_use transport;
    bool dials;
    const char *peer;        /* NULL if a waiting link admits any name */
    const char *secret_file; /* exactly one of these two is set */
    const char *secrets_dir;
    unsigned mode;
    unsigned security;
    unsigned wire;
    uint64_t keepalive;
    uint64_t dead_after;
    uint64_t redial_max;
    uint64_t failback_after;
    bool bulk;
    const struct tree *budget_entry;
    struct allowance budget;
    struct engagement_settings engagement;
};

/* What `via` may have in place of a name. The first may also be part of a host. */
#define VIA_PEER "{peer}"
#define VIA_MESH "mesh"

struct match {
    const char *host;
    const char *path; /* with single slashes and none at the end, so the root is "" */
    uint64_t port;
    struct ibid_texts from;
};

struct queue_config {
    uint64_t max; /* 0 if the pipeline has no queue */
    const char *name;
    uint64_t reply_wait;
    uint64_t retry_max;
    uint64_t attempts;
};

struct pipeline_config {
    struct match match;
    const char *origin; /* either this, or `via` */
    struct plugin_use origin_service;
    struct ibid_texts via;
    uint64_t wait_for_link;
    bool idempotent;
    const struct tree *handler_entries;
    struct handler_list handlers;
    unsigned compare;
    struct identity identity;
    unsigned users;
    bool probe;
    bool essential;
    unsigned priority;
    bool collapse;
    uint64_t collapse_wait; /* 0 if the config does not say */
    struct queue_config queue;
};

struct reference_settings {
    uint64_t max_size;
    uint64_t write_after;
    uint64_t hourly_writes;
};

/* The hosts that one neighbour is believed about. */
struct trust {
    const char *peer;
    struct ibid_texts patterns;
};

struct mesh_config {
    const struct tree *entry; /* NULL if the mesh is off */
    struct ibid_texts advertise;
    struct ibid_texts accept;
    const struct tree *trust_entries;
    struct trust *trusts; /* these take the place of `accept` */
    size_t trust_count;
    uint64_t debounce;
};

struct config {
    unsigned holders;
    struct arena arena;
    const char *file;
    const struct tree *root;

    const char *node;
    const char *secret_file;
    const char *state_dir;
    struct ibid_texts plugin_path;
    unsigned log_level;
    unsigned log_format;
    bool access_log;
    uint64_t max_active;
    uint64_t drain_timeout;
    struct reference_settings references;
    const struct tree *store_entry, *link_entries, *service_entries, *pipeline_entries;

    struct mesh_config mesh;
    struct plugin_use store;
    struct plugin_use default_store; /* only loaded for config_durable_store */
    struct link_config *links;
    size_t link_count;
    struct plugin_use *services;
    size_t service_count;
    struct pipeline_config *pipelines;
    size_t pipeline_count;
    struct handler_list handlers; /* those of every pipeline, once each */
};

enum { MAX_HOST = 253, MAX_ROUTES = 4096 };

/* Whether the mesh can carry a route to `host`. */
bool host_is_routable(struct ibid_span host);

/* Reads and checks a config and loads its plugins, but binds and creates nothing. Returns it held once, or
 * NULL with "FILE:LINE: ..." in `error`. */
struct config *config_read(const char *file, struct ibid_error *error);

/* The same for a node with no file, store, links or services. Its one pipeline has the defaults, and takes
 * requests for `host` to `origin`. With no origin it is good only for its handlers. `plugin_path` must
 * last as long as it does. */
struct config *config_improvise(const char *origin, struct ibid_span host, struct ibid_texts plugin_path,
                                struct ibid_error *error);

/* The node's store, or the default if that is volatile. NULL with `error` set if it cannot be loaded. */
const struct plugin_use *config_durable_store(struct config *config, struct ibid_error *error);

/* Whether they are the same plugin with the same settings. */
bool plugin_uses_equal(const struct plugin_use *one, const struct plugin_use *other);

/* Puts the entry's place and type in front of `error`, and returns false. */
bool config_blame(const struct config *config, const struct plugin_use *use, struct ibid_error *error);

struct config *config_hold(struct config *config);
/* Accepts NULL. */
void config_release(struct config *config);

#endif
