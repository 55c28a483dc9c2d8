#include "plugin/command.h"

void ibid_command_say(struct ibid_command *command, enum ibid_channel channel, struct ibid_span text)
{
    struct order *order = IBID_OWNER(command, struct order, command);

    order->say(order, channel, text);
}

void ibid_command_finish(struct ibid_command *command, int status)
{
    struct order *order = IBID_OWNER(command, struct order, command);

    order->finish(order, status);
}
