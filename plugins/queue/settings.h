/* A pipeline's `queue`. */
#ifndef QUEUE_SETTINGS_H
#define QUEUE_SETTINGS_H

#include <ibid/config.h>

#define PLUGIN_NAME "queue"
/* The entry of `via` that may lead to any peer. */
#define VIA_MESH "mesh"

struct queue_settings {
    uint64_t max;     /* 0 if the pipeline has no queue */
    const char *name; /* NULL for the default */
    uint64_t reply_wait, retry_max, attempts;
};

struct pipeline_settings {
    struct queue_settings queue;
};

extern const struct ibid_keys settings_keys;

/* NULL if the pipeline has no queue. */
const struct queue_settings *settings_of(const struct ibid_pipeline_entry *entry);

/* The name of a pipeline's queue. The caller frees it. */
char *settings_name(const struct queue_settings *settings, const struct ibid_pipeline *pipeline);

/* Checks each queue against its pipeline and those before it. */
bool settings_check(const void *unused, const struct ibid_config *config, struct ibid_error *error);

#endif
