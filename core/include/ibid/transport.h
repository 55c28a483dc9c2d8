/* A transport moves a link's bytes. Framing, secrecy, redialling and everything above are the core's.
 *
 * A link is one entry under `links:`. A channel is the transport's own record of one reliable, ordered
 * stream on it, and a connection is the core's record of the same stream. */
#ifndef IBID_TRANSPORT_H
#define IBID_TRANSPORT_H

#include <ibid/loop.h>
#include <ibid/plugin.h>

struct ibid_link;
struct ibid_connection;

struct ibid_loop *ibid_link_loop(const struct ibid_link *link);

/* Reports a new channel, dialled or accepted. `remote` names the other end for the log, and is copied.
 * Returns NULL if the core will not take it; the transport then disposes of the channel itself. */
struct ibid_connection *ibid_link_connected(struct ibid_link *link, void *channel, const char *remote);

/* Reports that a dial came to nothing. The core dials again later. */
void ibid_link_dial_failed(struct ibid_link *link, const char *why);

/* The core calls none of the transport's callbacks, except `credit`, from inside these three. */
void ibid_connection_received(struct ibid_connection *connection, struct ibid_span bytes);
/* The channel has credit again. */
void ibid_connection_writable(struct ibid_connection *connection);
/* The channel is broken or ended. The core follows with `hang_up`. */
void ibid_connection_lost(struct ibid_connection *connection, const char *why);

struct ibid_transport {
    IBID_PLUGIN_MEMBERS;

    /* Whether a link with these settings dials, rather than waits. */
    bool (*dials)(const void *settings);

    /* Prepares a link, and begins to listen if it waits. Returns the transport's state for it, or NULL with
     * `error` set. `settings` lasts until `close`. */
    void *(*open)(struct ibid_link *link, const void *settings, struct ibid_error *error);

    /* Makes one attempt, which ends in ibid_link_connected or ibid_link_dial_failed. */
    void (*dial)(void *state);

    /* Abandons any attempt and frees `state`. Every channel has been hung up. */
    void (*close)(void *state);

    /* How many bytes the channel would like now. Keep it small on a slow line, since nothing urgent can pass
     * what has been written. After returning 0, call ibid_connection_writable when that changes. */
    size_t (*credit)(void *channel);

    /* Takes all of `bytes`, even beyond the credit. */
    void (*write)(void *channel, struct ibid_span bytes);

    /* Sends what it can of what was written, and frees the channel. The connection is gone. */
    void (*hang_up)(void *channel);
};

#define IBID_TRANSPORT(...) IBID_PLUGIN_(ibid_transport, IBID_KIND_TRANSPORT, __VA_ARGS__)

#endif
