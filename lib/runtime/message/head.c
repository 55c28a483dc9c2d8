#include <ibid/head.h>

#include <ctype.h>
#include <stdio.h>
#include <time.h>

bool ibid_headers_next(struct ibid_span *rest, struct ibid_header *header)
{
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    const char *colon = end ? memchr(rest->data, ':', (size_t)(end - rest->data)) : NULL;

    if (!colon || end - colon < 3)
        return false;
    header->name = ibid_span_between(rest->data, colon);
    header->value = ibid_span_between(colon + 2, end - 1);
    header->line = ibid_span_between(rest->data, end + 1);
    *rest = ibid_span_after(*rest, header->line.size);
    return true;
}

/* Takes off `rest` all up to the next header of this name. Most lines are told from it by one byte. */
static bool next_named(struct ibid_span *rest, struct ibid_span name, struct ibid_span *value)
{
    for (const char *end; rest->size > name.size && (end = memchr(rest->data, '\n', rest->size));) {
        const char *line = rest->data;
        *rest = ibid_span_after(*rest, (size_t)(end + 1 - line));
        if (line[name.size] == ':' && end - line >= (ptrdiff_t)name.size + 3 &&
            ibid_span_equal_nocase(ibid_span(line, name.size), name)) {
            *value = ibid_span_between(line + name.size + 2, end - 1);
            return true;
        }
    }
    return false;
}

bool ibid_headers_find(struct ibid_span headers, const char *name, struct ibid_span *value)
{
    return next_named(&headers, ibid_span_of(name), value ? value : &(struct ibid_span){0});
}

bool ibid_headers_list(struct ibid_span headers, const char *name, const char *token)
{
    const struct ibid_span wanted = ibid_span_of(name);

    for (struct ibid_span value; next_named(&headers, wanted, &value);) {
        for (struct ibid_span item, word, bare; ibid_span_cut(&value, ',', &item);) {
            ibid_span_cut(&item, ';', &word);
            ibid_span_cut(&word, '=', &bare);
            if (ibid_span_is_nocase(ibid_span_trim(bare), token))
                return true;
        }
    }
    return false;
}

void ibid_headers_add(struct ibid_buffer *headers, struct ibid_span name, struct ibid_span value)
{
    ibid_buffer_add(headers, name);
    ibid_buffer_add(headers, IBID_SPAN(": "));
    ibid_buffer_add(headers, value);
    ibid_buffer_add(headers, IBID_SPAN("\r\n"));
}

static int fold(char c)
{
    return c == '_' ? '-' : tolower((unsigned char)c);
}

bool ibid_header_names_match(struct ibid_span one, struct ibid_span other)
{
    for (size_t i = 0; one.size == other.size && i < one.size; i++)
        if (fold(one.data[i]) != fold(other.data[i]))
            return false;
    return one.size == other.size;
}

void ibid_headers_add_except(struct ibid_buffer *headers, struct ibid_span others, const char *name)
{
    for (struct ibid_header header; ibid_headers_next(&others, &header);)
        if (!ibid_header_names_match(header.name, ibid_span_of(name)))
            ibid_buffer_add(headers, header.line);
}

void ibid_headers_add_date(struct ibid_buffer *headers, int64_t date)
{
    /* Thousands of replies a second share one spelling. ibid never leaves the C locale. */
    static _Thread_local char text[40];
    static _Thread_local int64_t spelled;
    struct tm calendar;

    if ((!text[0] || date != spelled) && gmtime_r(&(time_t){date}, &calendar))
        strftime(text, sizeof text, "%a, %d %b %Y %T GMT", &calendar);
    spelled = date;
    ibid_headers_add(headers, IBID_SPAN("Date"), ibid_span_of(text));
}

struct ibid_span ibid_request_host(const struct ibid_head *request)
{
    struct ibid_span host = {0};
    uint64_t port;

    ibid_headers_find(request->headers, "Host", &host);
    const char *colon = host.size ? memrchr(host.data, ':', host.size) : NULL;
    if (colon && ibid_span_to_number(ibid_span_between(colon + 1, host.data + host.size), &port))
        host = ibid_span_between(host.data, colon);
    host.size -= host.size && host.data[host.size - 1] == '.';
    return host;
}

bool ibid_is_token(struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        const bool usual =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-';
        if (!usual && (c == '\0' || !strchr("!#$%&'*+.^_`|~", c)))
            return false;
    }
    return text.size > 0;
}

bool ibid_method_is_idempotent(struct ibid_span method)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"};

    for (size_t i = 0; i < IBID_COUNT_OF(methods); i++)
        if (ibid_span_is(method, methods[i]))
            return true;
    return false;
}

static struct ibid_span copy_to(char **place, struct ibid_span span)
{
    const struct ibid_span copy = ibid_span(*place, span.size);

    if (span.size)
        memcpy(*place, span.data, span.size);
    *place += span.size;
    return copy;
}

struct ibid_head *ibid_head_copy(const struct ibid_head *head)
{
    const size_t text_size = head->method.size + head->target.size + head->headers.size;
    struct ibid_head *copy = ibid_resize(NULL, 1, sizeof *copy + text_size);
    char *place = (char *)(copy + 1);

    *copy = *head;
    copy->method = copy_to(&place, head->method);
    copy->target = copy_to(&place, head->target);
    copy->headers = copy_to(&place, head->headers);
    return copy;
}
