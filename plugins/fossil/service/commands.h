/* `ibid fossil ...` */
#ifndef FOSSIL_SERVICE_COMMANDS_H
#define FOSSIL_SERVICE_COMMANDS_H

#include "service/site.h"

extern const char commands_usage[];

void command_alone(struct ibid_loop *loop, struct ibid_command *command);
void command_in_node(void *site, struct ibid_command *command);

void commands_report(const struct site *site, struct ibid_report *report);

/* They let go of the site at once, and finish later. */
void commands_cancel(struct site *site);

#endif
