/* A client has a call for each connection to its origin: busy with one exchange, or idle in the pool. */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H

#include <ibid/http.h>
#include <ibid/socket.h>

struct ibid_http_client {
    struct ibid_loop *loop;
    struct ibid_http_client_settings settings;
    struct ibid_list busy;
    struct ibid_list idle; /* the most recently used is last */
    struct ibid_buffer scratch;
    struct ibid_buffer rewritten; /* a target, or a reply's headers */
    struct ibid_tls *tls;         /* NULL until it is needed */
    bool closed;
};

/* Returns NULL with `error` set if TLS cannot be set up. */
struct ibid_socket *client_dial(struct ibid_http_client *client, const struct ibid_socket_events *events,
                                void *context, struct ibid_error *error);

/* Each applies its callback in the settings. What `head` then points to lasts until the next of either.
 * `kept_host` is the request's own Host if that was sent, and otherwise empty. */
void client_retarget(struct ibid_http_client *client, struct ibid_head *head);
void client_relocate(struct ibid_http_client *client, struct ibid_span kept_host, struct ibid_head *head);

/* Frees a closed client that has no call left. */
void client_free_if_unused(struct ibid_http_client *client);

/* Frees no call before it returns. */
void calls_abort(struct ibid_list *calls);

#endif
