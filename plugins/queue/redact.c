#include "redact.h"

#include <ctype.h>
#include <ibid/text.h>
#include <stdlib.h>

#define HIDDEN IBID_SPAN("(hidden)")
enum { MAX_NAME_SIZE = 128 };

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

/* How many bytes at the front are, or are not, in `set`. */
static size_t run_of(struct ibid_span text, const char *set, bool within)
{
    size_t size = 0;

    while (size < text.size && is_one_of(text.data[size], set) == within)
        size++;
    return size;
}

static size_t word_size(struct ibid_span text)
{
    size_t size = 0;

    while (size < text.size && (isalnum((unsigned char)text.data[size]) || is_one_of(text.data[size], "-_")))
        size++;
    return size;
}

static struct ibid_span take_front(struct ibid_span *text, size_t size)
{
    const struct ibid_span front = ibid_span(text->data, size);

    *text = ibid_span_after(*text, size);
    return front;
}

char *redact_tokens(struct ibid_span text)
{
    struct ibid_buffer out = {0};

    ibid_buffer_add_without_tokens(&out, text);
    ibid_buffer_add_byte(&out, '\0');
    return out.data;
}

/* No value of a query or of a path's parameters is shown, since keys go by every name there. */
static void add_target(struct ibid_buffer *out, struct ibid_span target)
{
    ibid_buffer_add_without_tokens(out, take_front(&target, run_of(target, "?;#", false)));
    while (target.size) {
        ibid_buffer_add(out, take_front(&target, 1));
        const struct ibid_span pair = take_front(&target, run_of(target, "&", false));
        const size_t name_size = run_of(pair, "=", false);
        if (name_size + 1 < pair.size && pair.data[name_size + 1] != '=')
            ibid_buffer_add_without_tokens(out, ibid_span(pair.data, name_size + 1));
        if (pair.size)
            ibid_buffer_add(out, HIDDEN);
    }
}

static bool is_listed(struct ibid_span word, const char *list)
{
    for (struct ibid_span rest = ibid_span_of(list), item; ibid_span_cut(&rest, ' ', &item);)
        if (ibid_span_equal_nocase(word, item))
            return true;
    return false;
}

static bool is_harmless_header(struct ibid_span name)
{
    return is_listed(name, "Accept Accept-Charset Accept-Encoding Accept-Language Cache-Control "
                           "Content-Encoding Content-Language Content-Length Content-Range Content-Type Date "
                           "Depth Expect Host Idempotency-Key If-Match If-Modified-Since If-None-Match "
                           "If-Unmodified-Since Max-Forwards Overwrite Pragma Prefer User-Agent "
                           "X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Request-Id");
}

static bool names_credential(struct ibid_span name)
{
    char lower[MAX_NAME_SIZE + 1] = {0};
    struct ibid_span rest =
        IBID_SPAN("auth bearer cookie credential hmac jwt key pass private pwd secret session "
                  "signature token");

    for (size_t i = 0; i < name.size && i < MAX_NAME_SIZE; i++)
        lower[i] = (char)tolower((unsigned char)name.data[i]);
    for (struct ibid_span part; ibid_span_cut(&rest, ' ', &part);)
        if (memmem(lower, strlen(lower), part.data, part.size))
            return true;
    /* These are too short to look for inside other words. */
    for (; name.size; take_front(&name, run_of(name, "-_", true)))
        if (is_listed(take_front(&name, run_of(name, "-_", false)),
                      "appid assertion otp pin psk pw sas sid sig"))
            return true;
    return false;
}

/* Through the closing quote. `depth` counts the backslashes before the opening one, as in JSON within JSON.
 */
static size_t quoted_size(struct ibid_span text, size_t depth)
{
    for (size_t at = depth + 1, backslashes = 0; at < text.size; at++) {
        if (text.data[at] == text.data[depth] && backslashes % (2 * depth + 2) == depth)
            return at + 1;
        backslashes = text.data[at] == '\\' ? backslashes + 1 : 0;
    }
    return text.size;
}

static size_t bracketed_size(struct ibid_span text)
{
    for (size_t at = 0, depth = 0; at < text.size; at++) {
        if (text.data[at] == '"')
            at += quoted_size(ibid_span_after(text, at), 0) - 1;
        else if (is_one_of(text.data[at], "[{"))
            depth++;
        else if (is_one_of(text.data[at], "]}") && --depth == 0)
            return at + 1;
    }
    return text.size;
}

static size_t size_before(struct ibid_span text, const char *end)
{
    const char *found = text.size ? memmem(text.data, text.size, end, strlen(end)) : NULL;

    return found ? (size_t)(found - text.data) : text.size;
}

/* One that is not quoted runs to the end of its line, unless its name was quoted, as in JSON. */
static size_t value_size(struct ibid_span text, bool name_is_quoted)
{
    const size_t depth = run_of(text, "\\", true);

    if (depth < text.size && is_one_of(text.data[depth], "\"'"))
        return quoted_size(text, depth);
    if (text.size && is_one_of(text.data[0], "[{"))
        return bracketed_size(text);
    return run_of(text, name_is_quoted ? ",}\r\n" : "\r\n", false);
}

static bool ends_with(struct ibid_span text, const char *end)
{
    return text.size >= strlen(end) &&
           ibid_span_is_nocase(ibid_span_after(text, text.size - strlen(end)), end);
}

/* Whether the text ends in "<" or "<prefix:". */
static bool opens_element(struct ibid_span text)
{
    if (ends_with(text, ":"))
        for (text.size--; text.size && isalnum((unsigned char)text.data[text.size - 1]);)
            text.size--;
    return ends_with(text, "<");
}

/* `rest` follows the name of a credential. Finds its value in JSON, `name=value`, `name: value`, XML or a
 * multipart form: `lead` bytes on, and as long as is returned. */
static size_t find_value(struct ibid_span before, struct ibid_span rest, size_t *lead)
{
    const size_t quotes = run_of(rest, "\\\"']", true);
    const size_t sign = quotes + run_of(ibid_span_after(rest, quotes), " \t\r\n", true);

    if (ends_with(before, "; name=\"") || ends_with(before, "; name=")) {
        *lead = quotes;
        return size_before(ibid_span_after(rest, *lead), "\r\n--");
    }
    if (sign < rest.size && is_one_of(rest.data[sign], ":=")) {
        *lead = sign + run_of(ibid_span_after(rest, sign), ":=", true);
        *lead += run_of(ibid_span_after(rest, *lead), " \t\r\n", true);
        return value_size(ibid_span_after(rest, *lead), quotes > 0);
    }
    *lead = 0;
    if (opens_element(before)) {
        *lead = ibid_span_starts_with(rest, ">");
        return size_before(ibid_span_after(rest, *lead), "</");
    }
    /* As in {"name": "password", "value": "..."}. */
    if (quotes && sign < rest.size && rest.data[sign] == ',') {
        const size_t name = sign + run_of(ibid_span_after(rest, sign), ", \t\r\n\"", true);
        if (ibid_span_starts_with(ibid_span_after(rest, name), "value\"")) {
            *lead = name + strlen("value\"");
            *lead += run_of(ibid_span_after(rest, *lead), ": \t\r\n", true);
            return value_size(ibid_span_after(rest, *lead), true);
        }
    }
    return 0;
}

/* `text` follows "://". */
static void add_url(struct ibid_buffer *out, struct ibid_span *text)
{
    struct ibid_span url = take_front(text, run_of(*text, " \t\r\n\"<>", false));
    const char *at = url.size ? memrchr(url.data, '@', run_of(url, "?", false)) : NULL;

    if (at) {
        ibid_buffer_add(out, HIDDEN);
        take_front(&url, (size_t)(at - url.data));
    }
    add_target(out, url);
}

static size_t scheme_end_size(struct ibid_span text)
{
    if (ibid_span_starts_with(text, "://"))
        return strlen("://");
    return ibid_span_starts_with(text, ":\\/\\/") ? strlen(":\\/\\/") : 0;
}

/* Goes by the look of the text, since a client's Content-Type is often wrong. */
static void add_text(struct ibid_buffer *out, const struct ibid_span text)
{
    for (struct ibid_span rest = text; rest.size;) {
        const struct ibid_span before = ibid_span(text.data, text.size - rest.size);
        const size_t size = word_size(rest), scheme_end = scheme_end_size(rest);
        const struct ibid_span word = take_front(&rest, size ? size : scheme_end ? scheme_end : 1);
        size_t lead = 0;

        ibid_buffer_add_without_tokens(out, word);
        if (scheme_end)
            add_url(out, &rest);
        const size_t secret = size && names_credential(word) ? find_value(before, rest, &lead) : 0;
        if (secret) {
            ibid_buffer_add_without_tokens(out, take_front(&rest, lead));
            take_front(&rest, secret);
            ibid_buffer_add(out, HIDDEN);
        }
    }
}

static void add_unescaped(struct ibid_buffer *out, struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        const bool is_escape = text.data[i] == '%' && i + 2 < text.size &&
                               isxdigit((unsigned char)text.data[i + 1]) &&
                               isxdigit((unsigned char)text.data[i + 2]);
        if (is_escape) {
            ibid_buffer_add_byte(
                out, (unsigned)strtoul((char[]){text.data[i + 1], text.data[i + 2], 0}, NULL, 16));
            i += 2;
        } else {
            ibid_buffer_add_byte(out, text.data[i] == '+' ? ' ' : (unsigned char)text.data[i]);
        }
    }
}

/* Each field is shown decoded, since it may hold JSON or a URL in its turn. */
static void add_form(struct ibid_buffer *out, struct ibid_span form)
{
    for (struct ibid_span field; ibid_span_cut(&form, '&', &field);) {
        struct ibid_buffer plain = {0};
        add_unescaped(&plain, field);
        const struct ibid_span text = ibid_buffer_span(&plain),
                               name = ibid_span(text.data, run_of(text, "=", false));
        if (name.size < text.size && names_credential(name))
            ibid_buffer_printf(out, "%.*s=%.*s", IBID_SPAN_ARGS(name), IBID_SPAN_ARGS(HIDDEN));
        else
            add_text(out, text);
        if (form.size)
            ibid_buffer_add_byte(out, '&');
        ibid_buffer_free(&plain);
    }
}

static bool is_form(struct ibid_span body)
{
    return run_of(body, "=", false) < body.size && run_of(body, " \t\n\"{<", false) == body.size;
}

/* The fields of a binary format cannot be told apart. An escape is common in a device's log. */
static bool is_text(struct ibid_span body)
{
    for (size_t i = 0; i < body.size; i++) {
        const unsigned char c = (unsigned char)body.data[i], before = i ? (unsigned char)body.data[i - 1] : 0;
        if ((c < ' ' && !is_one_of((char)c, "\t\r\n\x1b")) || (c >= 0x80 && c < 0xc0 && before < 0x80) ||
            (c < 0x80 && before >= 0xc0))
            return false;
    }
    return true;
}

void redact_request(const struct ibid_head *request, struct ibid_span body, struct ibid_buffer *out)
{
    struct ibid_span headers = request->headers;

    ibid_buffer_printf(out, "%.*s ", IBID_SPAN_ARGS(request->method));
    add_target(out, request->target);
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        ibid_buffer_printf(out, "\n%.*s: ", IBID_SPAN_ARGS(header.name));
        ibid_buffer_add(out, is_harmless_header(header.name) ? header.value : HIDDEN);
    }
    ibid_buffer_add(out, IBID_SPAN("\n\n"));
    if (!is_text(body))
        ibid_buffer_printf(out, "(hidden: %zu bytes that are not text)", body.size);
    else if (is_form(body))
        add_form(out, body);
    else
        add_text(out, body);
}
