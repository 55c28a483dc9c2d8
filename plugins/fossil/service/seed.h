/* Sees that a site's repository exists, and is of the right project. */
#ifndef FOSSIL_SERVICE_SEED_H
#define FOSSIL_SERVICE_SEED_H

#include "format/hash.h"
#include "service/site.h"

/* Whether the file is yet to be cloned from `seed_from`. */
bool seed_is_needed(const struct site_settings *settings);

/* Blocks. Gives the repository's project code, and first makes an empty one if the settings call for that. */
bool seed_inspect(const struct site_settings *settings, struct hash *project_code, struct ibid_error *error);

/* Clones in the background, and tries until it succeeds. Then the seed calls `ready` and frees itself.
 * Returns NULL with `error` set if the URL is of no use. */
struct seed *seed_begin(struct site *site, void (*ready)(struct site *site, struct hash project_code),
                        struct ibid_error *error);

void seed_report(const struct seed *seed, struct ibid_report *report);

/* `ready` is not called. The seed frees itself when its work has stopped. */
void seed_cancel(struct seed *seed);

#endif
