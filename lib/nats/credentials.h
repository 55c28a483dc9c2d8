/* Reads what one attempt needs from disk, off the loop: the login, and TLS with its certificates. */
#ifndef IBID_NATS_CREDENTIALS_H
#define IBID_NATS_CREDENTIALS_H

#include "server.h"
#include "tls.h"

#include <ibid/nats.h>

struct credentials_reading;

/* Gets a login to copy and a `tls` to own, which is NULL if none was wanted; or a NULL login and the reason.
 * The reading is over, and must not be cancelled. */
typedef void credentials_done(void *context, const struct login *login, struct tls *tls, const char *why);

/* It borrows nothing. `done` is never called from inside. */
struct credentials_reading *credentials_read(struct ibid_loop *loop,
                                             const struct ibid_nats_settings *settings,
                                             const struct server *server, bool wants_tls,
                                             credentials_done *done, void *context);

/* Accepts NULL. */
void credentials_cancel(struct credentials_reading *reading);

#endif
