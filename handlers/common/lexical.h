/* What the scanners of all the textual handlers agree on. None of it depends on the locale. */
#ifndef HANDLERS_LEXICAL_H
#define HANDLERS_LEXICAL_H

#include <ibid/span.h>

/* How deeply JSON values and XML elements may nest. */
enum { MAX_DEPTH = 512 };

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (unsigned)((c | ' ') - 'a') < 26;
}

static inline bool is_space(char c)
{
    return (unsigned char)c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r');
}

static inline const char *end_of(struct ibid_span span)
{
    return span.data + span.size;
}

static inline const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && is_space(*at))
        at++;
    return at;
}

static inline const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static inline bool contains(struct ibid_span span, const char *text)
{
    return span.size && memmem(span.data, span.size, text, strlen(text));
}

static inline struct ibid_span without_bom(struct ibid_span body)
{
    return ibid_span_after(body, ibid_span_starts_with(body, "\xef\xbb\xbf") ? 3 : 0);
}

/* Whether a member, attribute or element of this name is likely to identify its record. */
static inline bool is_key_name(struct ibid_span name)
{
    if (name.size < 2)
        return false;
    const char *last_two = end_of(name) - 2;
    if ((last_two[0] | ' ') != 'i' || (last_two[1] | ' ') != 'd')
        return ibid_span_is_nocase(name, "key") || ibid_span_is_nocase(name, "name");
    /* "id" must be a word of its own: user_id and userId, but not valid. */
    return name.size == 2 || last_two[0] == 'I' || !is_letter(last_two[-1]) ||
           ibid_span_is_nocase(name, "uuid") || ibid_span_is_nocase(name, "guid");
}

#endif
