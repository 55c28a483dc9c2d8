/* Reads a series of HTTP/1 messages, a part at a time. Each is a head, any data, then an end.
 * Requests are read strictly, and replies leniently. */
#ifndef HTTP_PARSER_WRAPPER_H
#define HTTP_PARSER_WRAPPER_H

#include <ibid/port.h>

enum parser_role { PARSER_OF_REQUESTS, PARSER_OF_REPLIES };
enum part_kind { PART_NONE, PART_HEAD, PART_DATA, PART_END, PART_ERROR };

/* Its spans last until the next call with any parser that shares the scratch buffer. */
struct part {
    /* PART_HEAD. The headers are all that the scratch buffer holds, and hop-by-hop ones are still there. */
    struct ibid_head head;
    unsigned kinds; /* of header, as in fields.h */
    bool is_version_1_0;
    bool keep_alive;

    struct ibid_span data;   /* PART_DATA; or the trailers of PART_END */
    struct ibid_fault error; /* PART_ERROR, with the status for a request. The parser is then of no use. */
};

/* `scratch` is borrowed, so that idle connections need none of their own. */
struct parser *parser_new(enum parser_role role, struct ibid_buffer *scratch);
void parser_free(struct parser *parser);

/* Forgets all input so far. */
void parser_restart(struct parser *parser);

/* Takes the next part off `input`. PART_NONE means that all of it was taken and more is needed. */
enum part_kind parser_next(struct parser *parser, struct ibid_span *input, struct part *part);

/* Says whether the replies to come answer a HEAD request. */
void parser_expect_no_body(struct parser *parser, bool no_body);

/* Makes all further input data. A 101 does that by itself. */
void parser_begin_tunnel(struct parser *parser);

/* Takes the end of a reply's input. Gives the parts that this completes, one at each call, and then
 * PART_NONE. If none of them is PART_END, the reply was cut off. */
enum part_kind parser_next_at_close(struct parser *parser, struct part *part);

/* Whether a reply has broken a rule, so that whatever follows it on its connection is not to be trusted. */
bool parser_was_lenient(const struct parser *parser);

bool parser_in_head(const struct parser *parser);
/* Whether the message needs more input after its head. */
bool parser_in_body(const struct parser *parser);

/* The standard phrase for a status, or "". */
const char *parser_reason_phrase(unsigned status);

#endif
