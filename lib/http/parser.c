/* The only file that knows http-parser, which reads requests. That library is lenient where a proxy must not
 * be, so it is shown only whole heads and lines that lines.c has passed, and what it reports is checked
 * again. It is also strict where devices are not, so the text of a reply is read by lenient.c. */
#include "parser.h"

#include "fields.h"
#include "lenient.h"
#include "lines.h"

#include <http_parser.h>
#include <stdlib.h>

enum { LONGEST_METHOD = 64 };

enum stage { HEAD, SIZED_BODY, BODY_UNTIL_CLOSE, CHUNK_SIZE, CHUNK_DATA, CHUNK_END, TRAILERS, END };

struct parser {
    http_parser library;
    enum parser_role role;
    enum stage stage;
    bool no_body;
    bool announced_trailers;
    bool was_lenient;
    uint64_t left; /* of the body or the chunk */
    struct lines lines;
    struct ibid_buffer *scratch;
};

/* What the library's callbacks share during one call to parser_next. */
struct reading {
    struct parser *parser;
    struct part *part;
    struct ibid_span name;
};

static enum part_kind refuse(struct part *part, unsigned status, const char *why)
{
    part->error = (struct ibid_fault){status, why};
    return PART_ERROR;
}

static int on_target(http_parser *library, const char *at, size_t size)
{
    const struct reading *reading = library->data;

    reading->part->head.target = ibid_span(at, size);
    return 0;
}

static int on_name(http_parser *library, const char *at, size_t size)
{
    struct reading *reading = library->data;

    reading->name = ibid_span(at, size);
    if (!ibid_is_token(reading->name))
        return refuse(reading->part, 400, "a header's name is not a token");
    return 0;
}

static int on_value(http_parser *library, const char *at, size_t size)
{
    const struct reading *reading = library->data;
    const struct ibid_span value = ibid_span_trim(ibid_span(at, size));
    const enum field_kind kind = field_kind_of(reading->name);
    struct part *part = reading->part;

    if (kind == FIELD_TRANSFER_ENCODING && ((part->kinds & kind) || !ibid_span_is_nocase(value, "chunked")))
        return refuse(part, 400, "the only Transfer-Encoding supported is one \"chunked\"");
    if (kind == FIELD_HOST && (part->kinds & kind))
        return refuse(part, 400, "there is more than one Host header");
    part->kinds |= kind;
    ibid_headers_add(reading->parser->scratch, reading->name, value);
    return 0;
}

static bool execute(struct parser *parser, struct ibid_span text, struct part *part)
{
    static const http_parser_settings callbacks = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
    };
    struct reading reading = {.parser = parser, .part = part};

    parser->library.data = &reading;
    const size_t taken = http_parser_execute(&parser->library, &callbacks, text.data, text.size);
    const enum http_errno error = HTTP_PARSER_ERRNO(&parser->library);
    parser->library.data = NULL;
    if (error == HPE_OK && taken == text.size)
        return true;
    if (!part->error.why)
        refuse(part, 400, error == HPE_OK ? "the head is malformed" : http_errno_description(error));
    return false;
}

/* Returns PART_DATA once `text` is whole. */
static enum part_kind gather(struct parser *parser, enum lines_goal goal, struct ibid_span *input,
                             struct ibid_span *text, struct part *part)
{
    switch (lines_gather(&parser->lines, goal, input, text)) {
    case LINES_WHOLE:
        return PART_DATA;
    case LINES_PARTIAL:
        return PART_NONE;
    case LINES_CONTROL_BYTE:
        return refuse(part, 400, "there is a control byte where HTTP has text");
    case LINES_FOLDED:
        return refuse(part, 400, "a line begins with a blank");
    case LINES_TOO_LONG:
        break;
    }
    if (parser->stage == CHUNK_SIZE || parser->stage == CHUNK_END)
        return refuse(part, 400, "a chunk's size line is over 60 KiB");
    if (parser->stage == HEAD && parser->lines.count == 0)
        return refuse(part, 414, "the first line is over 60 KiB");
    return refuse(part, 431, "the headers are over 60 KiB");
}

/* The library knows a fixed list of methods, so it is shown a stand-in. */
static bool take_method(struct parser *parser, struct ibid_span *text, struct part *part)
{
    struct ibid_span *method = &part->head.method;

    ibid_span_cut(text, ' ', method);
    if (!ibid_is_token(*method) || method->size > LONGEST_METHOD) {
        refuse(part, 400, "the request does not begin with a method");
        return false;
    }
    return execute(parser, ibid_span_is(*method, "CONNECT") ? IBID_SPAN("CONNECT ") : IBID_SPAN("GET "),
                   part);
}

/* `length` matters only to SIZED_BODY. */
static enum part_kind begin_body(struct parser *parser, enum stage stage, uint64_t length, struct part *part)
{
    parser->stage = stage == SIZED_BODY && length == 0 ? END : stage;
    parser->left = length;
    part->head.headers = ibid_buffer_span(parser->scratch);
    part->head.length = stage == SIZED_BODY ? length : IBID_UNKNOWN_LENGTH;
    return PART_HEAD;
}

static enum part_kind finish_head(struct parser *parser, struct part *part)
{
    const http_parser *library = &parser->library;
    const bool chunked = library->flags & F_CHUNKED;

    if (library->http_major != 1)
        return refuse(part, library->http_major ? 505 : 400, "the version is not HTTP/1.0 or HTTP/1.1");
    if (part->head.target.size + parser->scratch->size > IBID_MAX_HEAD_SIZE)
        return refuse(part, 431, "the headers are over 60 KiB");
    part->is_version_1_0 = library->http_minor == 0;
    if (chunked != ((part->kinds & FIELD_TRANSFER_ENCODING) != 0) || (chunked && part->is_version_1_0))
        return refuse(part, 400, "the Transfer-Encoding is ambiguous");

    part->keep_alive = http_should_keep_alive(library);
    if (chunked)
        return begin_body(parser, CHUNK_SIZE, 0, part);
    return begin_body(parser, SIZED_BODY, library->flags & F_CONTENTLENGTH ? library->content_length : 0,
                      part);
}

static enum part_kind read_request_head(struct parser *parser, struct ibid_span *input, struct part *part)
{
    struct ibid_span text;

    /* Some senders follow a body with a line end of their own. */
    while (!lines_partial(&parser->lines) && input->size && (*input->data == '\r' || *input->data == '\n'))
        *input = ibid_span_after(*input, 1);
    const enum part_kind gathered = gather(parser, LINES_UNTIL_BLANK, input, &text, part);
    if (gathered != PART_DATA)
        return gathered;
    parser->scratch->size = 0;
    http_parser_init(&parser->library, HTTP_REQUEST);
    if (!take_method(parser, &text, part))
        return PART_ERROR;
    return execute(parser, text, part) ? finish_head(parser, part) : PART_ERROR;
}

static enum part_kind take_reply_head(struct parser *parser, struct ibid_span text, struct part *part)
{
    struct lenient_head head;
    const char *why = lenient_read_head(text, parser->no_body, parser->scratch, &head);

    if (why)
        return refuse(part, 502, why);
    if (parser->scratch->size > IBID_MAX_HEAD_SIZE)
        return refuse(part, 502, "the headers are over 60 KiB");
    parser->was_lenient |= head.is_sloppy;
    parser->announced_trailers = head.kinds & FIELD_TRAILER;
    part->head.status = head.status;
    part->kinds = head.kinds;
    part->keep_alive = head.keep_alive;
    if (head.length != IBID_UNKNOWN_LENGTH)
        return begin_body(parser, SIZED_BODY, head.length, part);
    return begin_body(parser, head.is_chunked ? CHUNK_SIZE : BODY_UNTIL_CLOSE, 0, part);
}

static enum part_kind read_reply_head(struct parser *parser, struct ibid_span *input, struct part *part)
{
    struct ibid_span text;

    while (!lines_partial(&parser->lines) && input->size && lenient_is_padding(*input->data)) {
        *input = ibid_span_after(*input, 1);
        parser->was_lenient = true;
    }
    const enum part_kind gathered = gather(parser, LINES_ANY_UNTIL_BLANK, input, &text, part);
    /* Whatever else it speaks may never send a blank line. */
    if (!lenient_may_begin_reply(text))
        return refuse(part, 502, "it does not begin with an HTTP status line");
    return gathered == PART_DATA ? take_reply_head(parser, text, part) : gathered;
}

static enum part_kind read_data(struct parser *parser, struct ibid_span *input, struct part *part)
{
    const bool counted = parser->stage != BODY_UNTIL_CLOSE;

    if (input->size == 0)
        return PART_NONE;
    part->data = ibid_span(input->data, counted && parser->left < input->size ? parser->left : input->size);
    *input = ibid_span_after(*input, part->data.size);
    if (parser->stage == CHUNK_DATA && parser->role == PARSER_OF_REQUESTS &&
        !execute(parser, part->data, part))
        return PART_ERROR;
    if (counted && (parser->left -= part->data.size) == 0)
        parser->stage = parser->stage == CHUNK_DATA ? CHUNK_END : END;
    return PART_DATA;
}

/* The library takes any two bytes for a line end here. */
static enum part_kind read_request_chunk_line(struct parser *parser, struct ibid_span *input,
                                              struct part *part)
{
    struct ibid_span line;
    const enum part_kind gathered = gather(parser, LINES_ONE, input, &line, part);

    if (gathered != PART_DATA)
        return gathered;
    if (line.size < 2 || line.data[line.size - 2] != '\r' || (parser->stage == CHUNK_END) != (line.size == 2))
        return refuse(part, 400, "a chunk is not framed as its size says");
    if (!execute(parser, line, part))
        return PART_ERROR;
    parser->left = parser->library.content_length;
    parser->stage = parser->stage == CHUNK_END ? CHUNK_SIZE : parser->left ? CHUNK_DATA : TRAILERS;
    return PART_NONE;
}

static enum part_kind read_reply_chunk_line(struct parser *parser, struct ibid_span *input, struct part *part)
{
    struct ibid_span line;
    const enum part_kind gathered = gather(parser, LINES_ANY_ONE, input, &line, part);

    if (gathered != PART_DATA)
        return gathered;
    if (ibid_span_trim(line).size == 0) {
        parser->was_lenient |= parser->stage != CHUNK_END || !ibid_span_is(line, "\r\n");
        parser->stage = CHUNK_SIZE;
        return PART_NONE;
    }
    if (parser->stage == CHUNK_END || !lenient_read_chunk_size(line, &parser->left, &parser->was_lenient))
        return refuse(part, 502, "a chunk is not framed as its size says");
    parser->stage = parser->left ? CHUNK_DATA : TRAILERS;
    return PART_NONE;
}

static enum part_kind end_message(struct parser *parser)
{
    lines_clear(&parser->lines);
    parser->stage = HEAD;
    return PART_END;
}

static enum part_kind read_trailers(struct parser *parser, struct ibid_span *input, struct part *part)
{
    const bool is_reply = parser->role == PARSER_OF_REPLIES;
    struct ibid_span text;
    const enum part_kind gathered =
        gather(parser, is_reply ? LINES_ANY_UNTIL_BLANK : LINES_UNTIL_BLANK, input, &text, part);

    if (gathered != PART_DATA)
        return gathered;
    parser->scratch->size = 0;
    if (is_reply) {
        const char *why = lenient_read_trailers(text, parser->scratch, &parser->was_lenient);
        if (why)
            return refuse(part, 502, why);
    } else if (!execute(parser, text, part)) {
        return PART_ERROR;
    }
    if (!fields_remove(parser->scratch, FIELDS_NOT_TRAILERS) || parser->scratch->size > IBID_MAX_HEAD_SIZE)
        return refuse(part, 431, "the trailers are too large");
    part->data = ibid_buffer_span(parser->scratch);
    return end_message(parser);
}

static enum part_kind step(struct parser *parser, struct ibid_span *input, struct part *part)
{
    const bool is_reply = parser->role == PARSER_OF_REPLIES;

    switch (parser->stage) {
    case HEAD:
        return (is_reply ? read_reply_head : read_request_head)(parser, input, part);
    case SIZED_BODY:
    case BODY_UNTIL_CLOSE:
    case CHUNK_DATA:
        return read_data(parser, input, part);
    case CHUNK_SIZE:
    case CHUNK_END:
        return (is_reply ? read_reply_chunk_line : read_request_chunk_line)(parser, input, part);
    case TRAILERS:
        return read_trailers(parser, input, part);
    case END:
        break;
    }
    return end_message(parser);
}

enum part_kind parser_next(struct parser *parser, struct ibid_span *input, struct part *part)
{
    enum part_kind kind;

    *part = (struct part){0};
    do
        kind = step(parser, input, part);
    while (kind == PART_NONE && input->size);
    return kind;
}

/* Some devices close in place of the blank line after a head that has no body. */
static enum part_kind take_unended_head(struct parser *parser, struct part *part)
{
    if (!parser_in_head(parser) || parser->lines.in_line)
        return PART_NONE;
    const enum part_kind kind = take_reply_head(parser, ibid_buffer_span(&parser->lines.held), part);
    lines_clear(&parser->lines);
    if (kind == PART_HEAD && part->head.status >= 200 && part->head.length == 0 && !parser->no_body)
        return PART_HEAD;
    parser->stage = HEAD;
    return PART_NONE;
}

enum part_kind parser_next_at_close(struct parser *parser, struct part *part)
{
    struct ibid_span line_end = IBID_SPAN("\n");

    *part = (struct part){0};
    switch (parser->stage) {
    case HEAD:
        return take_unended_head(parser, part);
    case TRAILERS:
        /* The last chunk has come, and only the blank line after it has not. */
        if (parser->announced_trailers || parser->lines.in_line)
            return PART_NONE;
        return read_trailers(parser, &line_end, part);
    case BODY_UNTIL_CLOSE:
    case END:
        return end_message(parser);
    default:
        return PART_NONE;
    }
}

bool parser_was_lenient(const struct parser *parser)
{
    return parser->was_lenient;
}

struct parser *parser_new(enum parser_role role, struct ibid_buffer *scratch)
{
    struct parser *parser = ibid_alloc(sizeof *parser);

    *parser = (struct parser){.role = role, .stage = HEAD, .scratch = scratch};
    return parser;
}

void parser_restart(struct parser *parser)
{
    end_message(parser);
    parser->was_lenient = false;
}

void parser_free(struct parser *parser)
{
    lines_clear(&parser->lines);
    free(parser);
}

void parser_expect_no_body(struct parser *parser, bool no_body)
{
    parser->no_body = no_body;
}

void parser_begin_tunnel(struct parser *parser)
{
    parser->stage = BODY_UNTIL_CLOSE;
}

bool parser_in_head(const struct parser *parser)
{
    return parser->stage == HEAD && lines_partial(&parser->lines);
}

bool parser_in_body(const struct parser *parser)
{
    return parser->stage != HEAD && parser->stage != END;
}

const char *parser_reason_phrase(unsigned status)
{
    const char *phrase = http_status_str((enum http_status)status);

    return phrase[0] == '<' ? "" : phrase;
}
