/* A loop whose time passes only when told to, and whose work runs as tasks. */
#ifndef FUZZ_VIRTUAL_LOOP_H
#define FUZZ_VIRTUAL_LOOP_H

#include "runtime/loop/loop.h"

#include <ibid/port.h>

extern struct ibid_loop loop;

void virtual_loop_open(void);

/* Requires that no timer, work or client is left. */
void virtual_loop_close(void);

void pass_time(uint64_t duration);

/* The asker's port of one exchange, which frees itself. A reply with status 200 adds one to `*served`. */
struct ibid_port *counting_client(unsigned *served);

#endif
