/* Runs calls that may hang, each on a thread of its own, so that one holds up no other and no worker. */
#ifndef RUNTIME_LOOP_DEDICATED_THREADS_H
#define RUNTIME_LOOP_DEDICATED_THREADS_H

#include "runtime/loop/loop.h"

#include <ibid/log.h>

struct dedicated_threads;

/* Returns NULL with `error` set on failure. */
struct dedicated_threads *dedicated_threads_new(struct ibid_loop *loop, struct ibid_error *error);

/* Calls `work.run` on a new thread, as soon as there can be one, and then `work.done` on the loop. */
void dedicated_threads_add(struct dedicated_threads *threads, struct work work);

/* Whether any call has yet to be done. */
bool dedicated_threads_are_busy(const struct dedicated_threads *threads);

/* Calls that are still running are left to end with the process, and their `done` is never called. */
void dedicated_threads_free(struct dedicated_threads *threads);

#endif
