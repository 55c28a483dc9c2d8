/* The input is read as requests and as replies. What is made of it must not depend on how it arrives, and a
 * head that is accepted must be one that the far end of a link accepts too. */
#include "fuzz.h"

#include "../../plugins/http/rewriting.h"
#include "http/fields.h"
#include "http/forwarded.h"
#include "http/reply.h"
#include "runtime/message/text.h"

#include <sys/param.h>

struct reading {
    enum parser_role role;
    struct ibid_buffer scratch;
    struct ibid_buffer story;
    struct exchange_flags flags;
};

/* An origin that lies under a path, behind pipelines that strip theirs and that do not. */
static void map_addresses(const struct ibid_head *head)
{
    struct mapping mapping = {.host = IBID_SPAN("origin:8080")};
    struct ibid_buffer mapped = {0};
    struct ibid_span location = {0};

    url_split(IBID_SPAN("http://origin:8080/base/"), &mapping.origin);
    ibid_headers_find(head->headers, "Location", &location);
    mapping_write_location(&mapping, IBID_SPAN("ship"), fuzz_copy(location), &mapped);
    REQUIRE(!ibid_span_starts_with(ibid_buffer_span(&mapped), "//") ||
            ibid_span_equal(ibid_buffer_span(&mapped), location));
    mapping.stripped = IBID_SPAN("/app");
    mapping_write_location(&mapping, IBID_SPAN("ship"), fuzz_copy(location), &mapped);
    mapping_write_target(&mapping, fuzz_copy(head->target), &mapped);

    mapped.size = 0;
    rewriting_of_request(&mapping, fuzz_copy(head->headers), &mapped);
    rewriting_of_reply(&mapping, IBID_SPAN("Host: ship\r\nOrigin: http://ship\r\n"), fuzz_copy(head->headers),
                       &mapped);
    REQUIRE(fields_survey(ibid_buffer_span(&mapped), &(unsigned){0}));
    ibid_buffer_free(&mapped);
}

static bool take_head(struct reading *reading, struct part *part)
{
    const struct ibid_head *head = &part->head;
    const bool is_request = reading->role == PARSER_OF_REQUESTS;
    const size_t start = reading->story.size;
    struct ibid_buffer forwarded = {0};
    struct message message;
    unsigned kinds;

    if (!is_request && head->status < 200 && head->status != 101)
        return true;
    if (!(is_request ? request_accept : reply_accept)(part, &reading->scratch, &reading->flags))
        return false;
    text_begin(&reading->story, head);
    ibid_buffer_add(&reading->story, head->headers);
    text_end_head(&reading->story);
    REQUIRE(text_parse(ibid_span_after(ibid_buffer_span(&reading->story), start), &message));
    REQUIRE(message.body.size == 0 && ibid_span_equal(message.head.target, head->target));
    ibid_buffer_add_decimal(&reading->story, head->length);

    map_addresses(head);
    forwarded_write(&forwarded, head->headers, "192.0.2.1", false);
    REQUIRE(fields_survey(ibid_buffer_span(&forwarded), &kinds) && !(kinds & FIELD_TRANSFER_ENCODING));
    ibid_buffer_free(&forwarded);
    return true;
}

/* All that is made of `text` when it comes `step` bytes at a time; empty if it is refused. */
static struct ibid_span story_of(enum parser_role role, struct ibid_span text, size_t step)
{
    struct reading reading = {.role = role};
    struct parser *parser = parser_new(role, &reading.scratch);
    struct ibid_span piece = {0};
    struct part part;

    for (enum part_kind kind; (kind = parser_next(parser, &piece, &part)) != PART_NONE || text.size;) {
        if (kind == PART_NONE) {
            piece = fuzz_copy(ibid_span(text.data, MIN(step, text.size)));
            text = ibid_span_after(text, piece.size);
        } else if (kind == PART_DATA) {
            ibid_buffer_add(&reading.story, part.data);
        } else if (kind == PART_END) {
            REQUIRE(headers_are_valid(part.data));
            ibid_buffer_printf(&reading.story, "<%.*s>", IBID_SPAN_ARGS(part.data));
        } else if (kind == PART_ERROR || !take_head(&reading, &part)) {
            REQUIRE(part.error.why && part.error.status >= 400);
            reading.story.size = 0;
            break;
        }
    }
    const struct ibid_span story = fuzz_copy(ibid_buffer_span(&reading.story));
    parser_free(parser);
    ibid_buffer_free(&reading.scratch);
    ibid_buffer_free(&reading.story);
    return story;
}

static bool is_read_as(enum parser_role role, struct ibid_span text)
{
    const struct ibid_span whole = story_of(role, text, SIZE_MAX);

    REQUIRE(ibid_span_equal(whole, story_of(role, text, 1 + text.size % 13)));
    return whole.size > 0;
}

FUZZ_TARGET(http)
{
    const bool is_requests = is_read_as(PARSER_OF_REQUESTS, input);
    return is_read_as(PARSER_OF_REPLIES, input) || is_requests;
}
