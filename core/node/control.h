/* The socket in `state_dir` over which commands reach a running node. A command is one line; the node writes
 * its answer and closes. The lock that comes with it keeps a second node out of the folder. */
#ifndef NODE_CONTROL_H
#define NODE_CONTROL_H

#include <ibid/service.h>

struct control;

/* Makes the folder if need be. Returns NULL with `error` set on failure. */
struct control *control_open(struct ibid_loop *loop, const char *state_dir, struct ibid_error *error);

/* Call this before the loop runs. */
void control_serve(struct control *control, const struct ibid_node *node);

void control_close(struct control *control);

/* For the command line: blocks, and adds the node's answer to `answer`, which the caller frees. */
bool control_call(const char *state_dir, const char *command, struct ibid_buffer *answer,
                  struct ibid_error *error);

#endif
