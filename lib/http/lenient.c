#include "lenient.h"

#include "fields.h"

#include <ctype.h>

#define DIGITS "0123456789"

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* Takes off `text` as many of its first bytes as are among `bytes`. */
static struct ibid_span take_run(struct ibid_span *text, const char *bytes)
{
    struct ibid_span run = {text->data, 0};

    while (run.size < text->size && is_one_of(text->data[run.size], bytes))
        run.size++;
    *text = ibid_span_after(*text, run.size);
    return run;
}

static bool take_word(struct ibid_span *text, const char *word)
{
    const size_t size = strlen(word);

    if (text->size < size || !ibid_span_is_nocase(ibid_span(text->data, size), word))
        return false;
    *text = ibid_span_after(*text, size);
    return true;
}

static bool is_control(char byte)
{
    return ((unsigned char)byte < ' ' && byte != '\t') || byte == 0x7f;
}

static struct ibid_span trim(struct ibid_span text)
{
    while (text.size && (unsigned char)text.data[0] <= ' ')
        text = ibid_span_after(text, 1);
    while (text.size && (unsigned char)text.data[text.size - 1] <= ' ')
        text.size--;
    return text;
}

bool lenient_is_padding(char byte)
{
    /* The last three are a byte order mark. */
    return byte == '\0' || is_one_of(byte, " \t\r\n\xef\xbb\xbf");
}

static bool may_begin(struct ibid_span text, struct ibid_span word)
{
    const size_t size = text.size < word.size ? text.size : word.size;

    return ibid_span_equal_nocase(ibid_span(text.data, size), ibid_span(word.data, size));
}

bool lenient_may_begin_reply(struct ibid_span text)
{
    return may_begin(text, IBID_SPAN("HTTP")) || may_begin(text, IBID_SPAN("ICY"));
}

/* Takes a line off `text`, and drops its end. False if none is left. */
static bool take_line(struct ibid_span *text, struct ibid_span *line, bool *is_sloppy)
{
    if (!ibid_span_cut(text, '\n', line))
        return false;
    if (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    else
        *is_sloppy = true;
    return true;
}

static bool read_status(struct ibid_span line, struct lenient_head *head)
{
    uint64_t status = 200;

    head->keep_alive = ibid_span_starts_with(line, "HTTP/1.1 ");
    head->is_sloppy |= !head->keep_alive && !ibid_span_starts_with(line, "HTTP/1.0 ");
    if (!take_word(&line, "HTTP") && !take_word(&line, "ICY"))
        return false;
    if (take_word(&line, "/"))
        take_run(&line, DIGITS ".");
    head->is_sloppy |= take_run(&line, " \t").size != 1;
    const struct ibid_span digits = take_run(&line, DIGITS);
    head->is_sloppy |= digits.size == 0 || (line.size && line.data[0] != ' ');
    if (digits.size ? digits.size != 3 || !ibid_span_to_number(digits, &status)
                    : !ibid_span_is_nocase(trim(line), "OK"))
        return false;
    head->status = (unsigned)status;
    return status >= 100;
}

static void add_value(struct ibid_buffer *headers, struct ibid_span value, bool *is_sloppy)
{
    const struct ibid_span trimmed = trim(value);
    const size_t start = headers->size;
    bool has_control = false;

    ibid_buffer_add(headers, trimmed);
    for (size_t i = 0; i < value.size; i++)
        has_control |= is_control(value.data[i]);
    for (size_t i = start; has_control && i < headers->size; i++)
        if (is_control(headers->data[i]))
            headers->data[i] = ' ';
    *is_sloppy |= has_control;
    ibid_buffer_add(headers, IBID_SPAN("\r\n"));
}

/* Joins a folded line to the last header. */
static void unfold(struct ibid_buffer *headers, struct ibid_span line, bool *is_sloppy)
{
    *is_sloppy = true;
    if (trim(line).size == 0)
        return;
    headers->size -= strlen("\r\n");
    if (headers->data[headers->size - 1] != ' ')
        ibid_buffer_add_byte(headers, ' ');
    add_value(headers, line, is_sloppy);
}

/* A line that is no header is dropped, unless the message could then be misread. */
static const char *why_it_matters(struct ibid_span line)
{
    line = trim(line);
    if (take_word(&line, "Content-Length") || take_word(&line, "Transfer-Encoding"))
        return "a header that frames the body is malformed";
    const bool is_markup = line.size && is_one_of(line.data[0], "<{[") && !memchr(line.data, ':', line.size);
    return is_markup ? "the body begins before the head has ended" : NULL;
}

static const char *read_fields(struct ibid_span text, struct ibid_buffer *headers, unsigned *kinds,
                               bool *is_sloppy)
{
    bool follows_header = false;

    headers->size = 0;
    for (struct ibid_span line; take_line(&text, &line, is_sloppy);) {
        if (line.size == 0)
            continue;
        if (line.data[0] == '\r' && trim(line).size)
            return "a line begins with a carriage return";
        if (follows_header && is_one_of(line.data[0], " \t")) {
            unfold(headers, line, is_sloppy);
            continue;
        }
        const char *colon = memchr(line.data, ':', line.size);
        const struct ibid_span name = trim(ibid_span_between(line.data, colon ? colon : line.data));
        follows_header = ibid_is_token(name);
        if (follows_header) {
            *is_sloppy |= name.size != (size_t)(colon - line.data);
            *kinds |= field_kind_of(name);
            ibid_buffer_add(headers, name);
            ibid_buffer_add(headers, IBID_SPAN(": "));
            add_value(headers, ibid_span_after(line, (size_t)(colon + 1 - line.data)), is_sloppy);
        } else if (why_it_matters(line)) {
            return why_it_matters(line);
        } else {
            *is_sloppy = true;
        }
    }
    return NULL;
}

const char *lenient_read_trailers(struct ibid_span text, struct ibid_buffer *headers, bool *is_sloppy)
{
    unsigned kinds = 0;

    return read_fields(text, headers, &kinds, is_sloppy);
}

/* What the headers that frame a body say. */
struct framing_words {
    size_t length_count;
    uint64_t length;
    bool length_is_unclear;
    size_t chunked_count;
    struct ibid_span compression; /* a transfer coding that is also a content coding */
    bool coding_is_unclear;
    bool is_sloppy;
};

/* Words may follow the number, as in "12 bytes" or "12; charset=utf-8", but no second number, and not the
 * rest of "0xc". */
static bool read_length(struct ibid_span item, uint64_t *length)
{
    take_word(&item, "+");
    const struct ibid_span digits = take_run(&item, DIGITS);
    if (take_word(&item, "x"))
        return false;
    if (take_word(&item, "."))
        take_run(&item, "0");
    for (size_t i = 0; i < item.size && item.data[i] != '='; i++)
        if (is_one_of(item.data[i], DIGITS))
            return false;
    return ibid_span_to_number(digits, length) && *length <= INT64_MAX;
}

static void note_lengths(struct framing_words *words, struct ibid_span value)
{
    uint64_t length = 0;

    words->is_sloppy |= words->length_count || !ibid_span_to_number(value, &length);
    words->length_is_unclear |= value.size == 0;
    for (struct ibid_span item; ibid_span_cut(&value, ',', &item); words->length_count++) {
        words->length_is_unclear |=
            !read_length(trim(item), &length) || (words->length_count && length != words->length);
        words->length = length;
    }
}

static bool is_among(struct ibid_span word, struct ibid_span list)
{
    for (struct ibid_span item; ibid_span_cut(&list, ' ', &item);)
        if (ibid_span_equal_nocase(word, item))
            return true;
    return false;
}

static void note_codings(struct framing_words *words, struct ibid_span value)
{
    words->is_sloppy |= words->chunked_count || !ibid_span_is_nocase(value, "chunked");
    for (struct ibid_span item, coding; ibid_span_cut(&value, ',', &item);) {
        ibid_span_cut(&item, ';', &coding);
        coding = trim(coding);
        if (ibid_span_is_nocase(coding, "chunked"))
            words->chunked_count++;
        else if (is_among(coding, IBID_SPAN("gzip x-gzip deflate")) && !words->compression.size)
            words->compression = coding;
        else if (coding.size && !is_among(coding, IBID_SPAN("identity none binary 8bit 7bit")))
            words->coding_is_unclear = true;
    }
}

/* Writes the framing headers afresh. A compression is named where the client will see it. */
static void tidy_framing(struct ibid_buffer *headers, const struct framing_words *words, bool has_length,
                         unsigned *kinds)
{
    struct ibid_span rest = ibid_buffer_span(headers);
    struct ibid_buffer normalised = {0};

    for (struct ibid_header header; ibid_headers_next(&rest, &header);)
        if (!(field_kind_of(header.name) & (FIELD_CONTENT_LENGTH | FIELD_TRANSFER_ENCODING)))
            ibid_buffer_add(&normalised, header.line);
    if (words->compression.size)
        ibid_headers_add(&normalised, IBID_SPAN("Content-Encoding"), words->compression);
    if (has_length) {
        ibid_buffer_add(&normalised, IBID_SPAN("Content-Length: "));
        ibid_buffer_add_decimal(&normalised, words->length);
        ibid_buffer_add(&normalised, IBID_SPAN("\r\n"));
    }
    *kinds &= ~(FIELD_TRANSFER_ENCODING | (has_length ? 0u : FIELD_CONTENT_LENGTH));
    ibid_buffer_free(headers);
    *headers = normalised;
}

static const char *read_framing(struct ibid_buffer *headers, bool no_body, struct lenient_head *head)
{
    struct ibid_span rest = ibid_buffer_span(headers);
    struct framing_words words = {0};

    for (struct ibid_header header; ibid_headers_next(&rest, &header);) {
        if (ibid_span_is_nocase(header.name, "Content-Length"))
            note_lengths(&words, header.value);
        else if (ibid_span_is_nocase(header.name, "Transfer-Encoding"))
            note_codings(&words, header.value);
    }
    const bool is_chunked = words.chunked_count > 0;
    const bool has_length = words.length_count && !words.length_is_unclear && !is_chunked;
    if (head->status == 101) {
        head->length = IBID_UNKNOWN_LENGTH;
    } else if (!no_body && head->status >= 200 && head->status != 204 && head->status != 304) {
        if (words.coding_is_unclear)
            return "its Transfer-Encoding is not one that ibid knows";
        if (words.length_is_unclear && !is_chunked)
            return "its Content-Length is not one number";
        head->is_chunked = is_chunked;
        head->length = has_length ? words.length : IBID_UNKNOWN_LENGTH;
    }
    if (words.is_sloppy || (!has_length && (head->kinds & FIELD_CONTENT_LENGTH))) {
        head->is_sloppy = true;
        tidy_framing(headers, &words, has_length, &head->kinds);
    }
    return NULL;
}

const char *lenient_read_head(struct ibid_span text, bool no_body, struct ibid_buffer *headers,
                              struct lenient_head *head)
{
    struct ibid_span line;

    *head = (struct lenient_head){0};
    if (!take_line(&text, &line, &head->is_sloppy) || !read_status(line, head))
        return "its status line has no status of three digits";
    const bool is_version_1_1 = head->keep_alive;
    const char *why = read_fields(text, headers, &head->kinds, &head->is_sloppy);
    if (!why)
        why = read_framing(headers, no_body, head);
    if (head->kinds & FIELD_CONNECTION)
        head->keep_alive =
            !ibid_headers_list(ibid_buffer_span(headers), "Connection", "close") &&
            (is_version_1_1 || ibid_headers_list(ibid_buffer_span(headers), "Connection", "keep-alive"));
    head->keep_alive &= head->is_chunked || head->length != IBID_UNKNOWN_LENGTH;
    head->is_sloppy |= head->is_chunked && !is_version_1_1;
    return why;
}

bool lenient_read_chunk_size(struct ibid_span line, uint64_t *size, bool *is_sloppy)
{
    struct ibid_span rest = {0};

    take_line(&line, &rest, is_sloppy);
    *is_sloppy |= take_run(&rest, " \t").size > 0;
    const struct ibid_span digits = take_run(&rest, DIGITS "abcdefABCDEF");
    *size = 0;
    for (size_t i = 0; i < digits.size; i++) {
        const int digit = tolower((unsigned char)digits.data[i]);
        if (*size > INT64_MAX / 16)
            return false;
        *size = *size * 16 + (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    *is_sloppy |= rest.size && rest.data[0] != ';';
    rest = trim(rest);
    /* What follows a chunk shows whether its size was read rightly, but nothing follows the last. */
    return digits.size && (*size || rest.size == 0 || rest.data[0] == ';');
}
