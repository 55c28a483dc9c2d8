#ifndef RUNTIME_MESSAGE_PORT_H
#define RUNTIME_MESSAGE_PORT_H

#include <ibid/port.h>

/* Puts `to` in the place of `from`, which must be open. The other end notices nothing, and `from` gets no
 * `closed`. */
void ibid_port_hand_over(struct ibid_port *from, struct ibid_port *to);

#endif
