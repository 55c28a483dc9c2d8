/* The connections to one address, which all clients of that address share, and the requests that wait for
 * one.
 *
 * A small device may serve one connection at a time. It leaves the others unaccepted, or refuses or drops
 * them. So besides keeping to a stated limit, a pool watches for those signs, and then makes way. */
#ifndef HTTP_POOL_H
#define HTTP_POOL_H

#include "client.h"

/* None is called from inside a call to this header. */
struct lease_events {
    struct ibid_socket_events socket; /* `connected` is not used */
    void (*granted)(void *context, struct ibid_socket *socket, bool reused);
    void (*refused)(void *context, const char *why); /* the lease has ended */
};

/* One request's use of a connection, or its wait for one. Set the first three members and zero the rest. */
struct lease {
    struct ibid_http_client *client;
    const struct lease_events *events;
    void *context;

    struct ibid_span login;
    bool needs_new_connection;
    bool was_rejected;
    bool is_queued;
    struct connection *connection; /* being dialled, or in use */
    struct ibid_list link;
    struct ibid_timer timer;
    uint64_t began_at;
    uint64_t dialled_at;
};

void pool_join(struct ibid_http_client *client);
/* Closes the client's idle connections. It must have no lease. */
void pool_leave(struct ibid_http_client *client);

/* Returns a connection that was idle, or else NULL, and then `granted` or `refused` follows. A connection
 * that has served a `login` is given only to that one again. `login` is borrowed until the lease ends. */
struct ibid_socket *lease_begin(struct lease *lease, struct ibid_span login);

/* Whether the origin may have dropped this new connection at once because it had others. */
bool lease_was_dropped_as_excess(const struct lease *lease);

/* Closes the connection, and waits for a new one; or, if it `was_dropped` as excess, for its turn at any.
 */
void lease_renew(struct lease *lease, bool was_dropped);

enum lease_ending {
    LEASE_CLOSE,
    LEASE_RESET,
    LEASE_KEEP,
    LEASE_KEEP_FOR_NEXT_STEP, /* of a login, which would fail on any other connection */
};

/* Harmless if the lease has ended, or never began. */
void lease_end(struct lease *lease, enum lease_ending ending);

#endif
