/* Sees that an instance's repository exists, and is of the right project. */
#ifndef FOSSIL_SERVICE_SEED_H
#define FOSSIL_SERVICE_SEED_H

#include "format/hash.h"
#include "service/instance.h"

/* Blocks for a first look, which makes an empty repository if the settings call for that. Fails only if the
 * file is of another project than they name, and gives `project_code` if it can be served now.
 *
 * Otherwise sets `instance->seed`, which keeps looking in the background, and cloning if there is a
 * `seed_from`. In the end that calls `ready` and frees itself. So one repository cannot keep a node off the
 * air. */
bool seed_begin(struct instance *instance, void (*ready)(struct instance *instance, struct hash project_code),
                struct hash *project_code, struct ibid_error *error);

void seed_report(const struct seed *seed, struct ibid_report *report);

/* `ready` is not called. The seed frees itself when its work has stopped. */
void seed_cancel(struct seed *seed);

#endif
