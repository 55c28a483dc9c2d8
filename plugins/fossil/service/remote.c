#include "service/remote.h"

#include <stdlib.h>

static const struct scheme *const schemes[] = {
    &scheme_http, &scheme_https, &scheme_ibid, &scheme_nats, &scheme_tls,
};

static bool refuse_scheme(struct ibid_error *error)
{
    ibid_fail(error, "a URL must begin with one of");
    for (size_t i = 0; i < IBID_COUNT_OF(schemes); i++)
        ibid_fail(error, "%s %s://", error->text, schemes[i]->name);
    return false;
}

bool remote_read(const char *text, struct remote *remote, struct ibid_error *error)
{
    if (!url_read(ibid_span_of(text), &remote->url, error))
        return false;
    for (size_t i = 0; i < IBID_COUNT_OF(schemes); i++) {
        remote->scheme = schemes[i];
        if (strcmp(remote->url.scheme, remote->scheme->name) == 0)
            return !remote->scheme->check || remote->scheme->check(&remote->url, error);
    }
    return refuse_scheme(error);
}

bool remote_find_password(struct remote *remote, struct ibid_error *error)
{
    struct url *url = &remote->url;
    const char *password = getenv(PASSWORD_VARIABLE);

    if (!url->user || url->password)
        return true;
    if (!password || !*password)
        return ibid_fail(error, "the URL names a user, so give the password there or in " PASSWORD_VARIABLE);
    url->password = ibid_copy(ibid_span_of(password));
    return true;
}

struct carrier *remote_dial(const struct remote *remote, const struct dial_context *dialer,
                            struct sync_options *options)
{
    options->user = remote->url.user;
    options->password = remote->url.password;
    options->peer = remote->url.host;
    options->url = remote->scheme->is_known_to_fossil ? remote->url.shown : NULL;
    return remote->scheme->dial(&remote->url, dialer);
}
