#include <ibid/url.h>

#include <ctype.h>

static bool is_of_scheme(char c)
{
    return isalnum((unsigned char)c) || c == '+' || c == '-' || c == '.';
}

static void split_authority(struct ibid_url *url)
{
    const struct ibid_span authority = url->authority;
    const char *const end = authority.data + authority.size;
    const char *const bracket =
        ibid_span_starts_with(authority, "[") ? memchr(authority.data, ']', authority.size) : NULL;
    const char *const after = bracket ? bracket : authority.data;
    const char *const colon = memchr(after, ':', (size_t)(end - after));
    const char *const host_end = colon ? colon : end;

    url->host = bracket && bracket + 1 == host_end ? ibid_span_between(authority.data + 1, bracket)
                                                   : ibid_span_between(authority.data, host_end);
    url->port = ibid_span_between(colon ? colon + 1 : end, end);
}

struct ibid_url ibid_url_split_after_scheme(struct ibid_span text)
{
    const char *const begin = text.data, *const end = text.data + text.size;
    const char *target = begin;
    struct ibid_url url = {0};

    while (target < end && *target != '/' && *target != '?' && *target != '#')
        target++;
    const char *const at = memrchr(begin, '@', (size_t)(target - begin));
    if (at)
        url.user = ibid_span_between(begin, at);
    url.authority = ibid_span_between(at ? at + 1 : begin, target);
    url.target = ibid_span_between(target, end);
    split_authority(&url);
    return url;
}

bool ibid_url_split(struct ibid_span text, struct ibid_url *url)
{
    size_t size = 0;

    while (size < text.size && is_of_scheme(text.data[size]))
        size++;
    const bool is_url = size && ibid_span_starts_with(ibid_span_after(text, size), "://");
    *url = is_url ? ibid_url_split_after_scheme(ibid_span_after(text, size + strlen("://")))
                  : (struct ibid_url){0};
    url->scheme = ibid_span(text.data, size);
    return is_url;
}
