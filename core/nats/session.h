/* One connection to one server, from the attempt to its end. Any call into the library may block, so a
 * session has a thread to make them, and trades messages with the loop through two bounded queues. */
#ifndef IBID_NATS_SESSION_H
#define IBID_NATS_SESSION_H

#include "connect.h"

#include <ibid/loop.h>

/* Called on the loop. `connected` may close the session, `ended` must, and `received` must not. */
struct session_events {
    void (*connected)(void *context, size_t max_payload);
    void (*received)(void *context, const struct ibid_nats_message *message);
    void (*ended)(void *context, const char *why);
};

/* Takes `plan`. Returns NULL with `error` set if the system is out of threads or descriptors. */
struct session *session_open(struct ibid_loop *loop, struct plan *plan,
                             const struct ibid_nats_interest *interest, const struct session_events *events,
                             void *context, struct ibid_error *error);

/* Publishes `head` and the body, or drops them if the queue is full. */
void session_send(struct session *session, struct ibid_span head, const struct ibid_nats_message *message);

/* Returns at once, and no event follows. The thread sends what is queued and tidies up. Accepts NULL. */
void session_close(struct session *session);

#endif
