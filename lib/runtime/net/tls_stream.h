/* TLS on a connected descriptor, in the manner of recv and send. */
#ifndef RUNTIME_NET_TLS_STREAM_H
#define RUNTIME_NET_TLS_STREAM_H

#include <ibid/socket.h>
#include <openssl/types.h>
#include <sys/types.h>

/* With a `host`, this end is the client. */
struct tls_stream *tls_stream_new(struct ibid_tls *tls, const char *host);
/* Accepts NULL. */
void tls_stream_free(struct tls_stream *tls_stream);

/* For OpenSSL to call during a client's handshake: whether the server's certificates are to be trusted. */
bool tls_stream_verify(struct tls_stream *tls_stream, X509_STORE_CTX *chain);

/* Takes the handshake as far as it can go. Returns 0 once it is done, -1 if it failed, and otherwise
 * IBID_READABLE or IBID_WRITABLE for what it awaits. */
int tls_stream_shake_hands(struct tls_stream *tls_stream, int fd);

/* Each returns -1 with errno set on failure, which is EAGAIN if it should be called again. Only close_notify
 * ends the input. `room` must hold a record, 16 KiB, so that none waits unseen by the loop. What a send did
 * not take must begin the next. */
ssize_t tls_stream_receive(struct tls_stream *tls_stream, char *place, size_t room);
ssize_t tls_stream_send(struct tls_stream *tls_stream, struct ibid_span bytes);
int tls_stream_end(struct tls_stream *tls_stream);

/* From now on the input also ends when the connection does, unless that is in the middle of a record. */
void tls_stream_accept_bare_close(struct tls_stream *tls_stream);

/* The cause of the first failure. It lasts as long as the TLS stream. */
const char *tls_stream_failure(const struct tls_stream *tls_stream);

#endif
