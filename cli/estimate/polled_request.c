#include "cli/estimate/polled_request.h"

#include <ibid/file.h>
#include <ibid/url.h>
#include <stdlib.h>

bool is_url(const char *word)
{
    return ibid_url_split(ibid_span_of(word), &(struct ibid_url){0});
}

/* Escapes what a browser would, and drops the fragment. */
static void add_target(struct ibid_buffer *text, const char *rest)
{
    if (*rest != '/')
        ibid_buffer_add_byte(text, '/');
    for (const unsigned char *c = (const unsigned char *)rest; *c && *c != '#'; c++)
        ibid_buffer_printf(text, *c > ' ' && *c <= '~' ? "%c" : "%%%02X", *c);
}

static bool add_header(struct ibid_buffer *headers, const char *typed, struct ibid_error *error)
{
    const size_t start = headers->size;
    struct ibid_span value = ibid_span_of(typed);
    struct ibid_span name;

    ibid_span_cut(&value, ':', &name);
    value = ibid_span_trim(value);
    ibid_headers_add(headers, ibid_span_trim(name), value);
    return (strchr(typed, ':') && !memchr(value.data, '\n', value.size) &&
            headers_are_valid(ibid_span_after(ibid_buffer_span(headers), start))) ||
           ibid_fail(error, "a header is one line of the form 'Name: value', not '%s'", typed);
}

static void add_default(struct ibid_buffer *headers, const char *name, struct ibid_span value)
{
    if (!ibid_headers_find(ibid_buffer_span(headers), name, NULL))
        ibid_headers_add(headers, ibid_span_of(name), value);
}

static bool add_headers(struct ibid_buffer *text, struct ibid_texts typed, struct ibid_span host, bool posts,
                        struct ibid_error *error)
{
    struct ibid_buffer headers = {0};
    bool valid = true;

    for (size_t i = 0; valid && i < typed.count; i++)
        valid = add_header(&headers, typed.items[i], error);
    add_default(&headers, "Host", host);
    add_default(&headers, "User-Agent", IBID_SPAN("ibid"));
    if (posts)
        add_default(&headers, "Content-Type", IBID_SPAN("application/x-www-form-urlencoded"));
    text_add_headers(text, ibid_buffer_span(&headers), "Content-Length", NULL);
    text_end_head(text);
    ibid_buffer_free(&headers);
    return valid;
}

static bool add_body(struct ibid_buffer *text, const char *data, struct ibid_error *error)
{
    if (data && *data == '@')
        return ibid_file_read(data + 1, MAX_TEXT_SIZE, text, error);
    ibid_buffer_add(text, ibid_span_of(data));
    return true;
}

bool polled_request_make(struct polled_request *polled, const char *url, struct ibid_texts headers,
                         const char *data, struct ibid_error *error)
{
    struct ibid_buffer *text = &polled->text;
    struct ibid_url parts;

    ibid_url_split(ibid_span_of(url ? url : "http://localhost"), &parts);
    *polled =
        (struct polled_request){.origin = url ? ibid_copy(ibid_span_between(url, parts.target.data)) : NULL};
    ibid_buffer_printf(text, "%s ", data ? "POST" : "GET");
    add_target(text, parts.target.data);
    ibid_buffer_add(text, IBID_SPAN(" HTTP/1.1\r\n"));
    return add_headers(text, headers, parts.authority, data != NULL, error) && add_body(text, data, error) &&
           (text_parse(ibid_buffer_span(text), &polled->request) ||
            ibid_fail(error, "the request is larger than %d MiB, or has a head that HTTP does not allow",
                      MAX_TEXT_SIZE >> 20));
}

void polled_request_free(struct polled_request *polled)
{
    free(polled->origin);
    ibid_buffer_free(&polled->text);
}
