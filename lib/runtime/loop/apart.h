/* Runs calls that may hang, each on a thread of its own, so that one holds up no other and no worker. */
#ifndef RUNTIME_LOOP_APART_H
#define RUNTIME_LOOP_APART_H

#include "runtime/loop/loop.h"

#include <ibid/log.h>

struct apart;

/* Returns NULL with `error` set on failure. */
struct apart *apart_new(struct ibid_loop *loop, struct ibid_error *error);

/* Calls `work.run` on a new thread, as soon as there can be one, and then `work.done` on the loop. */
void apart_add(struct apart *apart, struct work work);

/* Whether any call has yet to be done. */
bool apart_is_busy(const struct apart *apart);

/* Calls that are still running are left to end with the process, and their `done` is never called. */
void apart_free(struct apart *apart);

#endif
