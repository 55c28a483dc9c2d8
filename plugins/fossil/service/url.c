#include "service/url.h"

#include <ctype.h>
#include <ibid/url.h>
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
    struct ibid_span password = *login;

    ibid_span_cut(&password, ':', login);
    url->user = url_decode(*login);
    if (password.size)
        url->password = url_decode(password);
    return url->user && (url->password || !password.size);
}

bool url_read(struct ibid_span text, struct url *url, struct ibid_error *error)
{
    struct ibid_url parts;

    *url = (struct url){0};
    if (!ibid_url_split(ibid_span_trim(text), &parts))
        return ibid_fail(error, "a URL must begin with its scheme, as in https://");
    url->scheme = ibid_copy(parts.scheme);
    for (char *c = url->scheme; *c; c++)
        *c = (char)tolower((unsigned char)*c);

    struct ibid_span login = parts.user, path = IBID_SPAN("");
    /* Otherwise the front of a password could be taken for a port, and the rest of it shown as a path. */
    if (memchr(parts.target.data, '@', parts.target.size))
        return ibid_fail(error,
                         "in a URL, write / ? # in a password as %%2F %%3F %%23, and @ in a path as %%40");
    if (ibid_span_starts_with(login, ":"))
        return ibid_fail(error, "the URL has a password but no user");
    if (login.size && !read_login(&login, url))
        return ibid_fail(error, "the URL's login has a bad escape; write %% itself as %%25");

    ibid_span_cut(&parts.target, '#', &path);
    if (!parts.authority.size || !is_printable(parts.authority) || !is_printable(path))
        return ibid_fail(error, "a URL must name a host, and has no blanks; write a space as %%20");
    url->host = ibid_copy(parts.authority);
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
