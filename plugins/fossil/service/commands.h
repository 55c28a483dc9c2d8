/* `ibid fossil ...` */
#ifndef FOSSIL_SERVICE_COMMANDS_H
#define FOSSIL_SERVICE_COMMANDS_H

#include "service/site.h"

extern const char commands_usage[];

void command_alone(struct ibid_loop *loop, struct ibid_command *command);
void command_in_node(void *site, struct ibid_command *command);

/* They let go of the site at once, and finish later. */
void commands_cancel(struct site *site);

#endif
