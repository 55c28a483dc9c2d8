/* One attempt to connect, with the library set up for a slow link and its own reconnection turned off. */
#ifndef IBID_NATS_CONNECT_H
#define IBID_NATS_CONNECT_H

#include "library.h"
#include "server.h"

#include <ibid/nats.h>

/* Called on a library thread. `closed` comes once for each connection made, and last. */
struct connect_events {
    natsErrHandler troubled;
    natsConnectionHandler closed;
};

static inline char *copy_or_null(const char *text)
{
    return text ? ibid_copy(ibid_span_of(text)) : NULL;
}

/* What an attempt needs. It borrows nothing, since the attempt may outlast its owner. */
struct plan;

struct plan *plan_new(const struct ibid_nats_settings *settings, const struct server *server,
                      bool has_no_echo);
void plan_free(struct plan *plan);

/* Returns NULL with `error` set. Blocks, and in a name look-up or TLS handshake does so without limit. */
natsConnection *plan_connect(struct plan *plan, const struct connect_events *events, void *context,
                             struct ibid_error *error);

#endif
