#include "service/url.h"

#include <ctype.h>
#include <stdlib.h>

static unsigned escaped_byte(struct ibid_span digits)
{
    if (digits.size < 2 || !isxdigit((unsigned char)digits.data[0]) ||
        !isxdigit((unsigned char)digits.data[1]))
        return 0;
    return (unsigned)strtoul((char[]){digits.data[0], digits.data[1], '\0'}, NULL, 16);
}

char *url_decode(struct ibid_span text)
{
    char *plain = ibid_alloc(text.size + 1);

    for (size_t from = 0, to = 0; from < text.size; to++) {
        const bool is_escape = text.data[from] == '%';
        plain[to] = (char)(is_escape ? escaped_byte(ibid_span_after(text, from + 1))
                                     : (unsigned char)text.data[from]);
        from += is_escape ? strlen("%XX") : 1;
        if (!plain[to]) {
            free(plain);
            return NULL;
        }
    }
    return plain;
}

/* Moves what precedes the first of `stops` out of `rest`. */
static struct ibid_span take_until(struct ibid_span *rest, const char *stops)
{
    struct ibid_span piece = ibid_span(rest->data, 0);

    while (piece.size < rest->size && !strchr(stops, rest->data[piece.size]))
        piece.size++;
    *rest = ibid_span_after(*rest, piece.size);
    return piece;
}

static bool is_printable(struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] <= ' ' || text.data[i] == 0x7f)
            return false;
    return true;
}

/* Leaves only the user's name in `login`. */
static bool read_login(struct ibid_span *login, struct url *url)
{
    struct ibid_span rest = *login;

    *login = take_until(&rest, ":");
    url->user = url_decode(*login);
    if (rest.size > 1)
        url->password = url_decode(ibid_span_after(rest, 1));
    return url->user && (url->password || rest.size <= 1);
}

bool url_read(struct ibid_span text, struct url *url, struct ibid_error *error)
{
    struct ibid_span rest = ibid_span_trim(text);
    struct ibid_span login = {0};

    *url = (struct url){.scheme = ibid_copy(take_until(&rest, ":/"))};
    for (char *c = url->scheme; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (!ibid_span_starts_with(rest, "://"))
        return ibid_fail(error, "a URL must begin with its scheme, as in https://");
    rest = ibid_span_after(rest, strlen("://"));

    struct ibid_span host = take_until(&rest, "/?#");
    const char *at = memrchr(host.data, '@', host.size);
    if (at) {
        login = ibid_span_between(host.data, at);
        host = ibid_span_after(host, login.size + 1);
    }
    /* Otherwise the front of a password could be taken for a port, and the rest of it shown as a path. */
    if (memchr(rest.data, '@', rest.size))
        return ibid_fail(error,
                         "in a URL, write / ? # in a password as %%2F %%3F %%23, and @ in a path as %%40");
    if (ibid_span_starts_with(login, ":"))
        return ibid_fail(error, "the URL has a password but no user");
    if (login.size && !read_login(&login, url))
        return ibid_fail(error, "the URL's login has a bad escape; write %% itself as %%25");

    const struct ibid_span path = take_until(&rest, "#");
    if (!host.size || !is_printable(host) || !is_printable(path))
        return ibid_fail(error, "a URL must name a host, and has no blanks; write a space as %%20");
    url->host = ibid_copy(host);
    url->path = ibid_copy(path);
    url->shown = ibid_format("%s://%.*s%s%s%s", url->scheme, IBID_SPAN_ARGS(login), login.size ? "@" : "",
                             url->host, url->path);
    return true;
}

/* The caller frees it. */
static char *make_whole(const struct url *base, const char *location)
{
    if (location[strcspn(location, ":/?#")] == ':')
        return ibid_format("%s", location);
    if (strncmp(location, "//", 2) == 0)
        return ibid_format("%s:%s", base->scheme, location);
    if (location[0] == '/')
        return ibid_format("%s://%s%s", base->scheme, base->host, location);

    const char *slash = memrchr(base->path, '/', strcspn(base->path, "?"));
    return ibid_format("%s://%s%.*s/%s", base->scheme, base->host, slash ? (int)(slash - base->path) : 0,
                       base->path, location);
}

bool url_resolve(const struct url *base, struct ibid_span location, struct url *url, struct ibid_error *error)
{
    char *relative = ibid_copy(location);
    char *whole = make_whole(base, relative);
    const bool is_read = url_read(ibid_span_of(whole), url, error);

    free(relative);
    free(whole);
    return is_read;
}

void url_free(struct url *url)
{
    free(url->scheme);
    free(url->user);
    free(url->password);
    free(url->host);
    free(url->path);
    free(url->shown);
    *url = (struct url){0};
}
