/* A pipeline's `queue`. */
#ifndef QUEUE_SETTINGS_H
#define QUEUE_SETTINGS_H

#include "config/config.h"

extern const struct ibid_options queue_options;

/* Names the pipeline's queue if it has one, and checks it against the pipeline and those before it. */
bool queue_config_finish(struct config *config, struct pipeline_config *pipeline, struct ibid_error *error);

#endif
