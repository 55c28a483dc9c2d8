/* Lets a reload listen where something that is about to go still does. So it can open all that is new before
 * it closes anything, and no caller is refused in between. An `owner` is any pointer that stands for a link
 * or a service. */
#ifndef RUNTIME_NET_LISTENER_H
#define RUNTIME_NET_LISTENER_H

#include <ibid/socket.h>

/* As ibid_listen, for a descriptor that already listens, which it takes over. */
struct ibid_listener *listener_adopt(struct ibid_loop *loop, int fd, ibid_acceptor *accepted, void *context);

/* Whose the listeners opened from now on are; NULL for nobody's. */
void listeners_assign(struct ibid_loop *loop, const void *owner);

/* Listeners that an owner opens while this holds accept nobody until it ends. Their callers wait, or are
 * taken by the listener that offered the address. */
void listeners_hold_new(struct ibid_loop *loop, bool held);

/* While they are offered, each of the owner's addresses may be listened on once more. */
void listeners_offer(struct ibid_loop *loop, const void *owner, bool offered);

/* Closes their sockets. The listeners themselves are still the owner's to close. */
void listeners_shut(struct ibid_loop *loop, const void *owner);

#endif
