/* TLS on a connected descriptor, in the manner of recv and send. */
#ifndef NET_SHIELD_H
#define NET_SHIELD_H

#include <ibid/socket.h>
#include <openssl/types.h>
#include <sys/types.h>

/* With a `host`, this end is the client. */
struct shield *shield_new(struct ibid_tls *tls, const char *host);
/* Accepts NULL. */
void shield_free(struct shield *shield);

/* For OpenSSL to call during a client's handshake: whether the server's certificates are to be trusted. */
bool shield_verify(struct shield *shield, X509_STORE_CTX *chain);

/* Takes the handshake as far as it can go. Returns 0 once it is done, -1 if it failed, and otherwise
 * IBID_READABLE or IBID_WRITABLE for what it awaits. */
int shield_shake_hands(struct shield *shield, int fd);

/* Each returns -1 with errno set on failure, which is EAGAIN if it should be called again. Only close_notify
 * ends the input. `room` must hold a record, 16 KiB, so that none waits unseen by the loop. What a send did
 * not take must begin the next. */
ssize_t shield_receive(struct shield *shield, char *place, size_t room);
ssize_t shield_send(struct shield *shield, struct ibid_span bytes);
int shield_end(struct shield *shield);

/* From now on the input also ends when the connection does, unless that is in the middle of a record. */
void shield_accept_bare_close(struct shield *shield);

/* The cause of the first failure. It lasts as long as the shield. */
const char *shield_failure(const struct shield *shield);

#endif
