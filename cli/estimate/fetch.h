/* One exchange with a node's origin, made as the far end of a link would make it. */
#ifndef CLI_ESTIMATE_FETCH_H
#define CLI_ESTIMATE_FETCH_H

#include "runtime/runtime.h"

#include <ibid/service.h>

/* Turns the node's loop until the exchange is over, or gives up once a callback has set `*stop`. Adds the
 * reply's text to `reply`. A status that tells of an error or a redirection is a failure. */
bool fetch(struct ibid_node *node, const struct message *request, const bool *stop, struct ibid_buffer *reply,
           struct ibid_error *error);

#endif
