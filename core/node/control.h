/* The socket in `state_dir` over which commands reach a running node. The lock that comes with it keeps a
 * second node out of the folder.
 *
 * "status\n" is answered with JSON. "command\n", then a counted run of texts that each end in NUL (the
 * service, the directory, the words), is answered with messages: a channel's byte and a counted text. Counts
 * are four bytes. */
#ifndef NODE_CONTROL_H
#define NODE_CONTROL_H

#include <ibid/service.h>

struct control;

/* Makes the folder if need be. Returns NULL with `error` set on failure. */
struct control *control_open(struct ibid_loop *loop, const char *state_dir, struct ibid_error *error);

/* In place of a service's name, this asks for a reload. */
#define RELOAD_COMMAND ":reload"

/* Call this before the loop runs. `reload` must see that the command is finished. */
void control_serve(struct control *control, const struct ibid_node *node,
                   void (*reload)(void *context, struct ibid_command *command), void *context);

void control_close(struct control *control);

/* For the command line: blocks, and adds the node's answer to `answer`, which the caller frees. */
bool control_status(const char *state_dir, struct ibid_buffer *answer, struct ibid_error *error);

/* The last message of a command, whose one byte is the exit status. */
enum { CHANNEL_EXIT = 255 };

typedef void control_listener(void *context, unsigned channel, struct ibid_span text);

/* For the command line: blocks until the node hangs up, passing on each message as it comes. */
bool control_command(const char *state_dir, struct ibid_span texts, control_listener *hear, void *context,
                     struct ibid_error *error);

#endif
