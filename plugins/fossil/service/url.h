/* SCHEME://[USER[:PASSWORD]@]HOST[/PATH]. No error repeats any of the text, which may hold a password. */
#ifndef FOSSIL_SERVICE_URL_H
#define FOSSIL_SERVICE_URL_H

#include <ibid/buffer.h>
#include <ibid/log.h>

/* It owns its texts. */
struct url {
    char *scheme;   /* in lower case */
    char *user;     /* with its escapes undone, or NULL */
    char *password; /* likewise; never empty */
    char *host;     /* with the port, if there is one */
    char *path;     /* as written, with any query; may be empty */
    char *shown;    /* all but the password */
};

/* Free `url` even after a failure. */
bool url_read(struct ibid_span text, struct url *url, struct ibid_error *error);

/* The same, for a Location in a reply from `base`. */
bool url_resolve(const struct url *base, struct ibid_span location, struct url *url,
                 struct ibid_error *error);

void url_free(struct url *url);

/* Undoes each %XX. The caller frees the result, which is NULL if an escape is malformed or is of NUL. */
char *url_decode(struct ibid_span text);

#endif
