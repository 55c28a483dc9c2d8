/* A server listens, and has a session for each client's connection. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include <ibid/http.h>
#include <ibid/socket.h>

struct ibid_http_server {
    struct ibid_loop *loop;
    struct ibid_http_server_settings settings;
    char *name;
    struct ibid_tls *tls; /* NULL for plain HTTP */
    ibid_http_answerer *ask;
    void *context;
    struct ibid_listener *listener; /* NULL once draining */
    struct ibid_list sessions;
    uint64_t served_count, refused_count; /* of those */
    struct ibid_buffer scratch;
    struct ibid_buffer rewritten; /* a request's headers */
    bool closed;
};

/* A session has gone. The last to go from a closed server frees it. */
void server_release(struct ibid_http_server *server, bool was_refused);

/* Takes over `fd`. With a `refusal`, the client gets only that. */
void session_start(struct ibid_http_server *server, int fd, const char *remote,
                   const struct ibid_fault *refusal);

bool sessions_are_flushed(const struct ibid_list *sessions);

/* Neither frees a session before it returns. */
void sessions_drain(struct ibid_list *sessions);
void sessions_abort(struct ibid_list *sessions);

#endif
