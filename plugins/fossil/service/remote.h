/* The one place where a URL becomes a carrier. */
#ifndef FOSSIL_SERVICE_REMOTE_H
#define FOSSIL_SERVICE_REMOTE_H

#include "service/run.h"
#include "service/url.h"

#include <ibid/service.h>

/* Has the password of a URL that names a user and no password. */
#define PASSWORD_VARIABLE "IBID_FOSSIL_PASSWORD"

/* What the caller has to reach a remote with. */
struct dial_context {
    struct ibid_loop *loop;
    struct ibid_node *node; /* NULL in a command that runs alone */
    const char *ca_file;    /* NULL for the system's roots */
};

struct scheme {
    const char *name;
    bool needs_node;
    bool is_known_to_fossil; /* so a clone may remember the URL */

    /* Opens nothing. May be NULL. */
    bool (*check)(const struct url *url, struct ibid_error *error);

    /* For a URL that has passed that. Both arguments, and their texts, outlast the carrier. */
    struct carrier *(*dial)(const struct url *url, const struct dial_context *dialer);
};

extern const struct scheme scheme_http, scheme_https, scheme_ibid, scheme_nats, scheme_tls;

struct remote {
    struct url url;
    const struct scheme *scheme;
};

/* Opens nothing. Call url_free even after a failure. */
bool remote_read(const char *text, struct remote *remote, struct ibid_error *error);

/* Gives a user who has no password the one in this process's environment. False if there is none. */
bool remote_find_password(struct remote *remote, struct ibid_error *error);

/* Fills in the login, `peer` and `url` of `options`, with texts of the remote's own. Release the carrier with
 * its `close`. */
struct carrier *remote_dial(const struct remote *remote, const struct dial_context *dialer,
                            struct sync_options *options);

#endif
