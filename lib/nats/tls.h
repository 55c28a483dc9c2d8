/* TLS to a NATS server. It is handed its bytes.
 *
 * A server sends one line in clear and then allows two seconds for the whole handshake. A client that waits
 * for that line needs two round trips. This one says hello at once, and so needs one. */
#ifndef IBID_NATS_TLS_H
#define IBID_NATS_TLS_H

#include <ibid/buffer.h>
#include <ibid/log.h>

/* Each is a path to PEM, or NULL. */
struct tls_files {
    char *ca;
    char *cert;
    char *key;
};

struct tls;

/* Blocks to read the files. The server must prove `host`. Returns NULL with `error` set on failure. */
struct tls *tls_new(const struct tls_files *files, const char *host, struct ibid_error *error);

/* Accepts NULL. */
void tls_free(struct tls *tls);

/* Keeps `plain` until the server is proved. Adds what is ready for the wire to `out`, at first the hello. */
void tls_send(struct tls *tls, struct ibid_span plain, struct ibid_buffer *out);

/* Adds what the server said to `plain`, even if it then fails. Call tls_send afterwards, for any answer. */
bool tls_receive(struct tls *tls, struct ibid_span bytes, struct ibid_buffer *plain,
                 struct ibid_error *error);

bool tls_is_established(const struct tls *tls);

/* Whether bytes that begin with this one are TLS, and not a line in clear. */
bool tls_begins_with(char byte);

#endif
