/* Gives freed memory back to the system. Left alone, glibc keeps its greatest burst for good. */
#ifndef CLI_HEAP_H
#define CLI_HEAP_H

#include <ibid/loop.h>

/* It goes on until the caller stops `timer`. */
void heap_keep_trim(struct ibid_timer *timer, struct ibid_loop *loop);

#endif
