/* The command line's end of a node's control socket. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "node/control.h"

/* Blocks, and adds the node's answer to `answer`, which the caller frees. */
bool remote_status(const char *state_dir, struct ibid_buffer *answer, struct ibid_error *error);

typedef void command_listener(void *context, unsigned channel, struct ibid_span text);
/* Blocks until the node hangs up, passing on each message as it comes. */
bool remote_command(const char *state_dir, struct ibid_span texts, command_listener *hear, void *context,
                    struct ibid_error *error);

#endif
