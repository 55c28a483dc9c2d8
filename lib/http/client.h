/* A client has a call for each exchange with its origin. Their connections come from a pool. */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H

#include <ibid/http.h>
#include <ibid/socket.h>

struct ibid_http_client {
    struct ibid_loop *loop;
    struct ibid_http_client_settings settings;
    struct ibid_list calls;
    struct pool *pool;
    struct ibid_list in_pool;
    struct ibid_buffer scratch;
    struct ibid_buffer target, request_headers, reply_headers; /* as rewritten */
    struct ibid_tls *tls;                                      /* NULL until it is needed */
    bool closed;
};

/* Returns NULL with `error` set if TLS cannot be set up. */
struct ibid_socket *client_dial(struct ibid_http_client *client, const struct ibid_socket_events *events,
                                void *context, struct ibid_error *error);

/* Each applies its callbacks in the settings. What `head` then points to lasts until the next such call.
 * `request` has the request's own Host and Origin headers. */
void client_rewrite_request(struct ibid_http_client *client, struct ibid_head *head);
void client_rewrite_reply(struct ibid_http_client *client, struct ibid_span request, struct ibid_head *head);

/* Frees a closed client that has no call left. */
void client_free_if_unused(struct ibid_http_client *client);

/* Frees no call before it returns. */
void calls_abort(struct ibid_list *calls);

#endif
