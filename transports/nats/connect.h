/* One attempt to connect, with the library set up for a slow link and its own reconnection turned off. */
#ifndef IBID_NATS_CONNECT_H
#define IBID_NATS_CONNECT_H

#include "library.h"
#include "server.h"
#include "settings.h"

/* Called on a library thread. `closed` comes once for each connection made, and last. */
struct connect_events {
    natsErrHandler troubled;
    natsConnectionHandler closed;
};

/* What an attempt needs. It borrows nothing, since the attempt may outlast its link. */
struct plan;

struct plan *plan_new(const struct settings *settings, const struct server *server);
void plan_free(struct plan *plan);

/* Returns NULL with `error` set. Blocks, and in a name look-up or TLS handshake does so without limit. */
natsConnection *plan_connect(struct plan *plan, const struct connect_events *events, void *context,
                             struct ibid_error *error);

#endif
