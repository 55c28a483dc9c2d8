/* A service connects a node to the programs around it: it brings requests in, or reaches origins. */
#ifndef IBID_SERVICE_H
#define IBID_SERVICE_H

#include <ibid/plugin.h>
#include <ibid/port.h>

struct ibid_node;

struct ibid_loop *ibid_node_loop(const struct ibid_node *node);
const char *ibid_node_name(const struct ibid_node *node);

/* Joins `asker` to the node's pipelines, as a local client. Send the request next. */
void ibid_node_ask(struct ibid_node *node, struct ibid_port *asker);

/* The node's state as the JSON that the manual describes. The caller frees it. */
char *ibid_node_status(const struct ibid_node *node);

/* What a pipeline tells the origin it names. The texts last as long as the origin. */
struct ibid_origin_place {
    const char *url;
    const char *path;  /* the pipeline's `match.path`, with no slash at the end: "" for the root */
    bool matches_host; /* the pipeline chose its requests by their Host */
};

/* How a service answers for `origin: SCHEME://...`. The scheme is the service's name, or that and an "s". */
struct ibid_origin_type {
    struct ibid_options options; /* further keys that such a pipeline may have */

    /* Whether the URL and settings make sense, with nothing opened. May be NULL. */
    bool (*check)(const char *url, const void *settings, struct ibid_error *error);

    /* Returns NULL with `error` set on failure. `settings` lasts until `close`. */
    void *(*open)(struct ibid_node *node, const struct ibid_origin_place *place, const void *settings,
                  struct ibid_error *error);

    /* Joins `asker` to a port of the origin's own. The request follows. */
    void (*ask)(void *origin, struct ibid_port *asker);

    /* Every exchange is over, though some ports may have yet to get their `closed`. */
    void (*close)(void *origin);
};

struct ibid_service {
    IBID_PLUGIN_MEMBERS;

    /* Starts one entry under `services:`. Returns its state, or NULL with `error` set. `settings` lasts until
     * `stop`. NULL in a service that only reaches origins. */
    void *(*start)(struct ibid_node *node, const void *settings, struct ibid_error *error);

    /* The node is shutting down: take no new work, but finish what is under way. May be NULL. */
    void (*drain)(void *service);

    /* Whether that is finished. NULL means at once. */
    bool (*is_drained)(const void *service);

    /* Aborts what is left and frees the state. The loop runs on until every port has had its `closed`. */
    void (*stop)(void *service);

    const struct ibid_origin_type *origin; /* may be NULL */
};

#define IBID_SERVICE(...) IBID_PLUGIN_(ibid_service, IBID_KIND_SERVICE, __VA_ARGS__)

#endif
