/* A node's control socket, with the input in place of its callers. */
#ifndef FUZZ_CORE_CONTROL_H
#define FUZZ_CORE_CONTROL_H

#include "node/node.h"

/* The bytes come from the present caller, or from a new one if that is gone. With none, it hangs up. */
void control_hear(const struct ibid_node *node, struct ibid_span bytes);

/* Call it before the node stops. Returns whether each caller that was answered got status 0. */
bool control_end(void);

#endif
