/* Pulls from the hubs that have given notice, one at a time. However many notices a hub gives while it waits
 * its turn, they make one pull. */
#ifndef FOSSIL_SERVICE_NATS_PULLER_H
#define FOSSIL_SERVICE_NATS_PULLER_H

#include "service/nats/notice.h"
#include "service/run.h"

/* Copies `options`, with its repository, user and password. A failed pull is tried again after `first_pause`,
 * and then ever less often. */
struct puller *puller_new(struct endpoint *endpoint, const struct sync_options *options,
                          uint64_t first_pause);

void puller_note(struct puller *puller, const struct notice *notice);

/* Forgets the hubs that are in `state`, which is ours, and begins the next pull if it is time for one. */
void puller_advance(struct puller *puller, const struct hash *state);

void puller_report(const struct puller *puller, const char *name, struct ibid_report *report);

/* Uses the endpoint no more, and frees itself once its pull has stopped. */
void puller_close(struct puller *puller);

#endif
