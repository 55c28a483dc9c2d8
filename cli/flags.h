/* Every flag of every command. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/cli.h"

/* Fills in a zeroed `invocation`, all but its config. `allowed` has the long names of the flags that the
 * command takes, separated by commas. Call flags_free even on failure. */
bool flags_read(int argc, char **argv, const char *allowed, struct invocation *invocation,
                struct ibid_error *error);
void flags_free(struct invocation *invocation);

#endif
