/* Threads for what would block the loop. One starts at once, and the rest as they are needed. */
#ifndef RUNTIME_LOOP_WORKERS_H
#define RUNTIME_LOOP_WORKERS_H

#include "runtime/loop/loop.h"

#include <ibid/log.h>

struct workers;

/* Returns NULL with `error` set on failure. */
struct workers *workers_new(struct ibid_error *error);

/* All work must have been taken back. */
void workers_free(struct workers *workers);

void workers_add(struct workers *workers, struct work *work);

/* Readable while there is finished work to take. */
int workers_fd(const struct workers *workers);

/* NULL if there is none. */
struct work *workers_take_finished(struct workers *workers);

#endif
