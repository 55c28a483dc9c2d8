/* A client has a call for each connection to its origin: busy with one exchange, or idle in the pool. */
#ifndef HTTP_CLIENT_H
#define HTTP_CLIENT_H

#include <ibid/http.h>

struct ibid_http_client {
    struct ibid_loop *loop;
    struct ibid_http_client_settings settings;
    struct ibid_list busy;
    struct ibid_list idle; /* the most recently used is last */
    struct ibid_buffer scratch;
    bool closed;
};

/* Frees a closed client that has no call left. */
void client_free_if_unused(struct ibid_http_client *client);

/* Frees no call before it returns. */
void calls_abort(struct ibid_list *calls);

#endif
