/* `ibid fossil ...` */
#ifndef FOSSIL_SERVICE_COMMANDS_H
#define FOSSIL_SERVICE_COMMANDS_H

#include "service/instance.h"

extern const char commands_usage[];

void command_alone(struct ibid_loop *loop, struct ibid_command *command);
void command_in_node(void *instance, struct ibid_command *command);

void commands_report(const struct instance *instance, struct ibid_report *report);

/* They let go of the instance at once, and finish later. */
void commands_cancel(struct instance *instance);

#endif
