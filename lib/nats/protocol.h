/* What a NATS server and its client say to each other. It is handed its bytes. */
#ifndef IBID_NATS_PROTOCOL_H
#define IBID_NATS_PROTOCOL_H

#include "server.h"

#include <ibid/buffer.h>
#include <ibid/nats.h>

/* The most for a message is also the most that a server can be set to. */
enum { MAX_LINE = 64 << 10, MAX_MESSAGE = 64 << 20 };

enum verb { VERB_INCOMPLETE, VERB_MALFORMED, VERB_INFO, VERB_MSG, VERB_PING, VERB_PONG, VERB_OK, VERB_ERR };

/* Its spans point into what was read. */
struct operation {
    enum verb verb;
    struct ibid_span text;            /* INFO's JSON, or ERR's words */
    struct ibid_nats_message message; /* MSG's, without any headers */
};

/* Cuts the first operation from `rest`, which is left alone if that is incomplete or malformed. */
struct operation operation_read(struct ibid_span *rest);

struct info {
    size_t max_payload;
    bool requires_tls;
    bool offers_tls;
    char nonce[128]; /* empty if the server takes no keys */
};

bool info_read(struct info *info, struct ibid_span json, struct ibid_error *error);

/* `nonce` is needed only if the login has a key. */
void connect_write(struct ibid_buffer *out, const struct login *login, const char *nonce, bool has_no_echo);

/* `queue` may be NULL. */
void subscribe_write(struct ibid_buffer *out, const char *subject, const char *queue, size_t id);

/* Adds nothing if a subject could not stand as one word. */
void publish_write(struct ibid_buffer *out, struct ibid_span head, const struct ibid_nats_message *message);

#endif
