#include "request.h"

#include "fields.h"

#include <ibid/http.h>
#include <ibid/url.h>

enum { LONGEST_HOST = 300 };

/* A body up to this size is not worth a round trip to learn whether it is wanted. */
enum { SMALL_UPLOAD = 64 << 10 };

static const char no_tunnels[] =
    "ibid does not tunnel TLS, which would hide what it needs to compare. Ask for an "
    "http:// URL, and give its pipeline `origin: https://HOST` at the far node";

static size_t count_leading(struct ibid_span text, bool (*belongs)(char))
{
    size_t count = 0;

    while (count < text.size && belongs(text.data[count]))
        count++;
    return count;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_name(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' || c == '-' ||
           c == '_' || c == '~' || c == '%';
}

static bool is_in_brackets(char c)
{
    return is_in_name(c) || c == ':';
}

static bool is_in_target(char c)
{
    return (unsigned char)c > ' ' && c != 0x7f;
}

bool ibid_http_is_host(struct ibid_span text)
{
    const bool bracketed = ibid_span_starts_with(text, "[");
    const struct ibid_span name = ibid_span_after(text, bracketed);
    const size_t name_size = count_leading(name, bracketed ? is_in_brackets : is_in_name);
    struct ibid_span rest = ibid_span_after(name, name_size);

    if (name_size == 0 || text.size > LONGEST_HOST || bracketed != ibid_span_starts_with(rest, "]"))
        return false;
    rest = ibid_span_after(rest, bracketed);
    return rest.size == 0 ||
           (*rest.data == ':' && count_leading(ibid_span_after(rest, 1), is_digit) == rest.size - 1);
}

static bool is_target(struct ibid_span target)
{
    return (ibid_span_starts_with(target, "/") || ibid_span_is(target, "*")) &&
           count_leading(target, is_in_target) == target.size;
}

static bool refuse(struct part *part, unsigned status, const char *why)
{
    part->error = (struct ibid_fault){status, why};
    return false;
}

/* "http://host/path", as sent to a proxy, becomes "/path" and a Host header. */
static bool accept_url(struct part *part, const struct ibid_url *url, struct ibid_buffer *scratch)
{
    struct ibid_head *head = &part->head;
    const struct ibid_span path = url->target;

    if (url->user.data || !ibid_http_is_host(url->authority))
        return refuse(part, 400, "the URL's host is malformed");
    ibid_headers_add(scratch, IBID_SPAN("Host"), url->authority);
    const size_t headers_size = scratch->size;
    if (!ibid_span_starts_with(path, "/"))
        ibid_buffer_add_byte(scratch, path.size == 0 && ibid_span_is(head->method, "OPTIONS") ? '*' : '/');
    ibid_buffer_add(scratch, path);
    head->headers = ibid_span(scratch->data, headers_size);
    head->target = ibid_span_after(ibid_buffer_span(scratch), headers_size);
    return true;
}

/* HTTP/2 is not carried, and a body would have to cross before the protocol could change. */
static bool asks_for_upgrade(const struct part *part)
{
    const struct ibid_span headers = part->head.headers;

    return (part->kinds & FIELD_UPGRADE) && !part->is_version_1_0 && part->head.length == 0 &&
           ibid_headers_list(headers, "Connection", "upgrade") &&
           !ibid_headers_list(headers, "Upgrade", "h2c");
}

bool request_accept(struct part *part, struct ibid_buffer *scratch, struct exchange_flags *flags)
{
    struct ibid_head *head = &part->head;
    struct ibid_url url;
    const bool has_scheme = ibid_url_split(head->target, &url);
    const bool is_url = has_scheme && ibid_span_is_nocase(url.scheme, "http");
    const bool expects = part->kinds & FIELD_EXPECT;
    struct ibid_span host = {0};

    *flags = (struct exchange_flags){
        .is_head = ibid_span_is(head->method, "HEAD"),
        .is_version_1_0 = part->is_version_1_0,
        .upgrading = asks_for_upgrade(part),
        .keep_alive = part->keep_alive,
        .expects_continue = expects && !part->is_version_1_0 && head->length > 0,
    };
    flags->forwards_expect = flags->expects_continue && head->length > SMALL_UPLOAD;
    if (ibid_span_is(head->method, "CONNECT") || (has_scheme && ibid_span_is_nocase(url.scheme, "https")))
        return refuse(part, 501, no_tunnels);
    if (!ibid_headers_find(head->headers, "Host", &host) && !part->is_version_1_0)
        return refuse(part, 400, "there is no Host header");
    if (host.size && !ibid_http_is_host(host))
        return refuse(part, 400, "the Host header is malformed");
    if (expects && !ibid_headers_list(head->headers, "Expect", "100-continue"))
        return refuse(part, 417, "the only Expect supported is 100-continue");

    const unsigned unwanted =
        FIELDS_OF_HOP | (flags->forwards_expect ? 0 : FIELD_EXPECT) | (is_url ? FIELD_HOST : 0);
    const unsigned removed = part->kinds & unwanted & ~(flags->upgrading ? FIELD_UPGRADE : 0u);
    if (removed && !fields_remove(scratch, removed))
        return refuse(part, 400, "Connection names too many headers");
    head->headers = ibid_buffer_span(scratch);
    if (flags->upgrading)
        head->length = IBID_UNKNOWN_LENGTH;
    if (is_url && !accept_url(part, &url, scratch))
        return false;
    if (!is_target(head->target) ||
        (ibid_span_is(head->target, "*") && !ibid_span_is(head->method, "OPTIONS")))
        return refuse(part, 400, "the target is not a path or an http:// URL");
    return true;
}

static bool usually_has_body(struct ibid_span method)
{
    return !ibid_method_is_idempotent(method) || ibid_span_is(method, "PUT");
}

static enum framing framing_of(const struct ibid_head *head, unsigned kinds,
                               const struct exchange_flags *flags)
{
    if (flags->upgrading || (head->length == 0 && !usually_has_body(head->method)))
        return FRAMING_NO_BODY;
    return head->length == IBID_UNKNOWN_LENGTH || (kinds & FIELD_TRAILER) ? FRAMING_CHUNKS : FRAMING_LENGTH;
}

bool request_write(struct writer *writer, const struct ibid_head *head, const char *host, bool keeps_host,
                   struct exchange_flags *flags)
{
    unsigned left_out = FIELDS_OF_HOP | (head->length ? 0 : FIELD_EXPECT);
    unsigned kinds;

    if (!ibid_is_token(head->method) || !is_target(head->target) || !fields_survey(head->headers, &kinds))
        return false;
    flags->is_head = ibid_span_is(head->method, "HEAD");
    flags->upgrading = (kinds & FIELD_UPGRADE) && head->length == IBID_UNKNOWN_LENGTH;

    writer_put(writer, head->method);
    writer_put(writer, IBID_SPAN(" "));
    writer_put(writer, head->target);
    writer_put(writer, IBID_SPAN(" HTTP/1.1\r\n"));
    if (!keeps_host || !(kinds & FIELD_HOST)) {
        writer_put(writer, IBID_SPAN("Host: "));
        writer_put(writer, ibid_span_of(host));
        writer_put(writer, IBID_SPAN("\r\n"));
        left_out |= FIELD_HOST;
    }
    writer_put_headers(writer, head->headers, kinds & left_out & ~(flags->upgrading ? FIELD_UPGRADE : 0u));
    if (flags->upgrading)
        writer_put(writer, IBID_SPAN("Connection: Upgrade\r\n"));
    writer_begin_body(writer, framing_of(head, kinds, flags), head->length);
    return true;
}
