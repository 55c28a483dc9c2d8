/* One `fossil` entry of a node's config, and the repository that it serves. */
#ifndef FOSSIL_SERVICE_INSTANCE_H
#define FOSSIL_SERVICE_INSTANCE_H

#include "service/dispatcher.h"
#include "service/nats/hub.h"

#include <ibid/service.h>

struct instance_settings {
    const char *repository; /* NULL if the entry is only there for commands */
    const char *project_code;
    const char *seed_from;
    const char *ca_file;
    const char *listen;
    const char *cert_file;
    const char *key_file;
    uint64_t max_connections;
    struct hub_settings nats;
};

struct instance {
    struct ibid_node *node;
    const struct instance_settings *settings;
    struct ibid_list link; /* among all instances */
    char *name;            /* by which a peer asks for it; NULL with no repository */

    struct seed *seed;             /* until the repository is ready */
    struct dispatcher *dispatcher; /* from then on */
    struct hub *hub;               /* likewise, if the settings name a NATS server */
    struct ibid_http_server *server;

    struct ibid_list incoming_requests;
    size_t bytes_held; /* by their requests */
    struct ibid_list jobs;
};

/* The same node's instance of this name, or for an empty one the first with a repository; or NULL. */
struct instance *instance_named(const struct instance *any, struct ibid_span name);

#endif
