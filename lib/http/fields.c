#include "fields.h"

enum { MOST_CONNECTION_OPTIONS = 32 };

enum field_kind field_kind_of(struct ibid_span name)
{
#define KNOWN(text, kind)                                                                                    \
    {                                                                                                        \
        {text, sizeof(text) - 1}, kind                                                                       \
    }
    static const struct {
        struct ibid_span name;
        enum field_kind kind;
    } known[] = {
        KNOWN("Connection", FIELD_CONNECTION),
        KNOWN("Content-Length", FIELD_CONTENT_LENGTH),
        KNOWN("Expect", FIELD_EXPECT),
        KNOWN("Host", FIELD_HOST),
        KNOWN("Keep-Alive", FIELD_OTHER_HOP),
        KNOWN("TE", FIELD_OTHER_HOP),
        KNOWN("Trailer", FIELD_TRAILER),
        KNOWN("Transfer-Encoding", FIELD_TRANSFER_ENCODING),
        KNOWN("Upgrade", FIELD_UPGRADE),
        KNOWN("WWW-Authenticate", FIELD_CHALLENGE),
        KNOWN("Authorization", FIELD_AUTHORIZATION),
        KNOWN("Location", FIELD_LOCATION),
        KNOWN("Content-Location", FIELD_LOCATION),
    };
#undef KNOWN
    const struct ibid_span proxy = IBID_SPAN("Proxy-");

    for (size_t i = 0; i < IBID_COUNT_OF(known); i++)
        if (name.size == known[i].name.size && ibid_span_equal_nocase(name, known[i].name))
            return known[i].kind;
    if (name.size > proxy.size && ibid_span_equal_nocase(ibid_span(name.data, proxy.size), proxy))
        return FIELD_OTHER_HOP;
    return FIELD_OTHER;
}

bool fields_survey(struct ibid_span headers, unsigned *kinds)
{
    *kinds = 0;
    if (headers.size && memchr(headers.data, '\0', headers.size))
        return false;
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        const char *first_return = memchr(header.line.data, '\r', header.line.size);
        if (!ibid_is_token(header.name) || first_return != header.value.data + header.value.size)
            return false;
        *kinds |= field_kind_of(header.name);
    }
    return headers.size == 0;
}

struct connection_options {
    struct ibid_span names[MOST_CONNECTION_OPTIONS];
    size_t count;
};

static bool find_options(struct ibid_span headers, struct connection_options *options)
{
    options->count = 0;
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        if (!ibid_span_is_nocase(header.name, "Connection"))
            continue;
        for (struct ibid_span name; ibid_span_cut(&header.value, ',', &name);) {
            if (options->count == MOST_CONNECTION_OPTIONS)
                return false;
            options->names[options->count++] = ibid_span_trim(name);
        }
    }
    return true;
}

static bool is_option(const struct connection_options *options, struct ibid_span name)
{
    for (size_t i = 0; i < options->count; i++)
        if (ibid_span_equal_nocase(options->names[i], name))
            return true;
    return false;
}

bool fields_remove(struct ibid_buffer *headers, unsigned kinds)
{
    const size_t size = headers->size;
    struct connection_options options;

    /* Those that stay are gathered after the originals, which the options point into, and then moved down. */
    ibid_buffer_reserve(headers, size);
    struct ibid_span rest = ibid_buffer_span(headers);
    if (!find_options(rest, &options))
        return false;
    for (struct ibid_header header; ibid_headers_next(&rest, &header);) {
        const enum field_kind kind = field_kind_of(header.name);
        const bool is_optional =
            kind == FIELD_OTHER || kind == FIELD_CHALLENGE || kind == FIELD_AUTHORIZATION;
        if (is_optional ? !is_option(&options, header.name) : !(kind & kinds)) {
            memcpy(headers->data + headers->size, header.line.data, header.line.size);
            headers->size += header.line.size;
        }
    }
    ibid_buffer_drop(headers, size);
    return true;
}
