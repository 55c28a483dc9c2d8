/* The real driver of a loop: the system's clock, libevent for descriptors and signals, threads for work. */
#ifndef RUNTIME_LOOP_REACTOR_H
#define RUNTIME_LOOP_REACTOR_H

#include "runtime/loop/loop.h"

#include <ibid/log.h>

/* Returns NULL with `error` set on failure. */
struct ibid_loop *reactor_new(struct ibid_error *error);

/* Finishes outstanding tasks and work first. Work on dedicated threads is given only a moment. */
void reactor_free(struct ibid_loop *loop);

/* Sleeps until something happens, and deals with it. Tasks posted beforehand count as something. */
void reactor_turn(struct ibid_loop *loop);

/* Has `handle` called on the loop whenever the signal arrives. Free the result with ibid_watch_free. */
struct ibid_watch *reactor_watch_signal(struct ibid_loop *loop, int signal, void (*handle)(void *, unsigned),
                                        void *context);

#endif
