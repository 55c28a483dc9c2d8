#include "sharing.h"

static inline bool lists(struct ibid_header header, const char *name, const char *token)
{
    return ibid_span_is_nocase(header.name, name) && ibid_headers_list(header.line, name, token);
}

static bool is_zero_age(struct ibid_span directive)
{
    return ibid_span_is_nocase(directive, "max-age=0") || ibid_span_is_nocase(directive, "s-maxage=0");
}

static bool forbids_reuse(struct ibid_header header)
{
    if (!ibid_span_is_nocase(header.name, "Cache-Control") && !ibid_span_is_nocase(header.name, "Pragma"))
        return false;
    for (struct ibid_span directive, name; ibid_span_cut(&header.value, ',', &directive);) {
        directive = ibid_span_trim(directive);
        if (is_zero_age(directive))
            return true;
        ibid_span_cut(&directive, '=', &name);
        if (ibid_span_is_nocase(name, "no-store") || ibid_span_is_nocase(name, "no-cache") ||
            ibid_span_is_nocase(name, "private"))
            return true;
    }
    return false;
}

bool request_may_share(const struct ibid_head *request)
{
    struct ibid_span headers = request->headers;

    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (forbids_reuse(header) || lists(header, "Prefer", "wait"))
            return false;
    return true;
}

/* A challenge holds a nonce, and an Expires that is a number and no date means "already". */
static bool is_for_one_caller(struct ibid_header header)
{
    return ibid_span_is_nocase(header.name, "Set-Cookie") ||
           ibid_span_is_nocase(header.name, "WWW-Authenticate") ||
           (ibid_span_is_nocase(header.name, "Expires") &&
            (ibid_span_is(header.value, "0") || ibid_span_is(header.value, "-1"))) ||
           lists(header, "Vary", "*") || lists(header, "Content-Type", "text/event-stream");
}

bool reply_may_be_shared(const struct ibid_head *reply)
{
    struct ibid_span headers = reply->headers;

    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (forbids_reuse(header) || is_for_one_caller(header))
            return false;
    return true;
}
