#include "runner.h"

#include "http/reply.h"

#include <stdio.h>
#include <stdlib.h>

static void describe_head(struct ibid_buffer *story, const struct ibid_head *head)
{
    if (head->status)
        ibid_buffer_add_decimal(story, head->status);
    else
        ibid_buffer_printf(story, "%.*s %.*s", IBID_SPAN_ARGS(head->method), IBID_SPAN_ARGS(head->target));
    ibid_buffer_printf(story, " %lld [%.*s]", (long long)head->length, IBID_SPAN_ARGS(head->headers));
}

/* What is made of `text` when it arrives `step` bytes at a time. The caller frees it. */
static char *story_of(enum parser_role role, struct ibid_span text, size_t step)
{
    struct ibid_buffer story = {0};
    struct ibid_buffer scratch = {0};
    struct parser *parser = parser_new(role, &scratch);
    struct ibid_span piece = {0};
    struct exchange_flags flags = {0};
    struct part part;

    for (enum part_kind kind; (kind = parser_next(parser, &piece, &part)) != PART_NONE || text.size;) {
        if (kind == PART_HEAD &&
            !(role == PARSER_OF_REQUESTS ? request_accept : reply_accept)(&part, &scratch, &flags))
            kind = PART_ERROR;
        if (kind == PART_NONE) {
            piece = ibid_span(text.data, step < text.size ? step : text.size);
            text = ibid_span_after(text, piece.size);
        } else if (kind == PART_HEAD) {
            describe_head(&story, &part.head);
        } else if (kind == PART_DATA) {
            ibid_buffer_add(&story, part.data);
        } else if (kind == PART_END) {
            ibid_buffer_printf(&story, "<%.*s>", IBID_SPAN_ARGS(part.data));
        } else {
            story.size = 0;
            ibid_buffer_printf(&story, "refused %u", part.error.status);
            break;
        }
    }
    ibid_buffer_add_byte(&story, '\0');
    parser_free(parser);
    ibid_buffer_free(&scratch);
    return story.data;
}

static void expect(enum parser_role role, const char *text, const char *expected)
{
    static const size_t steps[] = {1, 2, 7, SIZE_MAX};

    for (size_t i = 0; i < IBID_COUNT_OF(steps); i++) {
        char *story = story_of(role, ibid_span_of(text), steps[i]);
        if (strcmp(story, expected) != 0)
            fprintf(stderr, "%.200s\ngave %.200s\n", text, story);
        CU_ASSERT_STRING_EQUAL(story, expected);
        free(story);
    }
}

#define REQUEST(text, expected) expect(PARSER_OF_REQUESTS, text, expected)
#define REPLY(text, expected) expect(PARSER_OF_REPLIES, text, expected)
#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: Chunked\r\n\r\n"

TEST(any_token_is_a_method_and_the_target_is_left_alone)
{
    REQUEST("QUERY /a//%2F?b=2&a=\xc3\xa9 HTTP/1.1\r\nHost: [::1]:80\r\nContent-Length: 2\r\n\r\nhi",
            "QUERY /a//%2F?b=2&a=\xc3\xa9 2 [Host: [::1]:80\r\n]hi<>");
    REQUEST("OPTIONS * HTTP/1.0\r\n\r\n\r\nBAN / HTTP/1.0\r\n\r\n", "OPTIONS * 0 []<>BAN / 0 []<>");
}

TEST(headers_keep_their_order_and_lose_their_blanks)
{
    REQUEST("GET / HTTP/1.1\nhost:a\nB:  2 \t\nEmpty:\nB: 1\n\n",
            "GET / 0 [host: a\r\nB: 2\r\nEmpty: \r\nB: 1\r\n]<>");
}

TEST(hop_by_hop_headers_go)
{
    REQUEST(POST "Mine: 1\r\nConnection: close, mine , Host\r\nTE: trailers\r\nProxy-Authorization: x\r\n"
                 "Keep-Alive: 5\r\nExpect: 100-Continue\r\nYours: 2\r\n\r\n",
            "POST / 0 [Host: a\r\nYours: 2\r\n]<>");
}

TEST(a_url_becomes_a_path_and_a_host)
{
    REQUEST("GET HTTP://b:81/x?y HTTP/1.1\r\nHost: a\r\n\r\n", "GET /x?y 0 [Host: b:81\r\n]<>");
    REQUEST("GET http://b?y HTTP/1.0\r\n\r\n", "GET /?y 0 [Host: b\r\n]<>");
    REQUEST("CONNECT b:443 HTTP/1.1\r\nHost: b:443\r\n\r\n", "refused 501");
    REQUEST("GET https://b/ HTTP/1.1\r\nHost: b\r\n\r\n", "refused 501");
}

TEST(upgrade_is_dropped_with_a_body_or_h2c)
{
    REQUEST(POST "Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n",
            "POST / -1 [Host: a\r\nUpgrade: websocket\r\n]<>");
    REQUEST(POST "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\n\r\n",
            "POST / 0 [Host: a\r\n]<>");
    REQUEST(POST "Connection: Upgrade\r\nUpgrade: x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
            "POST / -1 [Host: a\r\n]a<>");
}

TEST(chunks_are_joined_and_trailers_kept_apart)
{
    REQUEST(CHUNKED "2;note=x\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\nHost: b\r\n\r\n" CHUNKED "0\r\n\r\n",
            "POST / -1 [Host: a\r\n]ab0123456789<Sum: 1\r\n>POST / -1 [Host: a\r\n]<>");
}

TEST(what_could_be_read_two_ways_is_refused)
{
    static const char *const requests[] = {
        POST "Content-Length: 3\r\nContent-Length: 4\r\n\r\n",
        POST "Content-Length : 3\r\n\r\n",
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 1 1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 99999999999999999999\r\n\r\n",
        POST "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "A: 1\r\n folded\r\n\r\n",
        POST "A: 1\rB: 2\r\n\r\n",
        POST "A: \x01\r\n\r\n",
        POST "no colon\r\n\r\n",
        POST ": no name\r\n\r\n",
        POST "Host: b\r\n\r\n",
        CHUNKED "1\r\naXX0\r\n\r\n",
        CHUNKED "1;\na\r\n0\r\n\r\n",
        CHUNKED "g\r\n",
        CHUNKED "\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a:b\r\n\r\n",
        "GET http://user@b/ HTTP/1.0\r\n\r\n",
        "GET /a\tb HTTP/1.0\r\n\r\n",
        "GET * HTTP/1.0\r\n\r\n",
        "GET /\r\n\r\n",
        "G(T / HTTP/1.0\r\n\r\n",
        "\x16\x03\x01",
    };

    for (size_t i = 0; i < IBID_COUNT_OF(requests); i++)
        REQUEST(requests[i], "refused 400");
    REQUEST("PRI * HTTP/2.0\r\n\r\n", "refused 505");
    REQUEST(POST "Expect: miracles\r\n\r\n", "refused 417");
}

/* Makes a request of `front`, then `filler` so many times, then `back`. At `most` it must be taken. */
static void expect_most(const char *front, const char *filler, size_t most, const char *back,
                        const char *refusal)
{
    for (size_t count = most; count <= most + 1; count++) {
        struct ibid_buffer text = {0};
        ibid_buffer_add(&text, ibid_span_of(front));
        for (size_t i = 0; i < count; i++)
            ibid_buffer_add(&text, ibid_span_of(filler));
        ibid_buffer_add(&text, ibid_span_of(back));
        for (size_t step = 7; step < 2 * IBID_MAX_HEAD_SIZE; step *= 100) {
            char *story = story_of(PARSER_OF_REQUESTS, ibid_buffer_span(&text), step);
            CU_ASSERT(count == most ? !strstr(story, "refused") : strcmp(story, refusal) == 0);
            free(story);
        }
        ibid_buffer_free(&text);
    }
}

TEST(a_request_line_a_head_and_trailers_may_each_have_60_kib)
{
    expect_most("GET /", "a", 61440 - strlen("GET /"), "", "refused 414");
    expect_most(POST "A: ", "a", 61440 - strlen(POST "A: \r\n\r\n"), "\r\n\r\n", "refused 431");
    expect_most(CHUNKED "0\r\nA: ", "a", 61440 - strlen("A: \r\n\r\n"), "\r\n\r\n", "refused 431");
}

TEST(a_method_may_have_64_bytes_a_host_300_and_connection_32_names)
{
    expect_most("", "M", 64, " / HTTP/1.0\r\n\r\n", "refused 400");
    expect_most("GET / HTTP/1.1\r\nHost: ", "h", 300, "\r\n\r\n", "refused 400");
    expect_most(POST "Connection: a", ", b", 31, "\r\n\r\n", "refused 400");
}

TEST(some_replies_end_at_their_headers_whatever_those_say)
{
    REPLY("HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"
          "HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n"
          "HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nhi"
          "HTTP/1.0 200 OK\r\n\r\nuntil close",
          "304 0 [Content-Length: 5\r\n]<>204 0 []<>200 2 []hi<>200 -1 []until close");
}

TEST(damage_never_depends_on_how_the_bytes_arrive)
{
    static const char original[] = CHUNKED "2\r\nab\r\n0\r\nSum: 1\r\n\r\n" POST "Content-Length: 1\r\n\r\nx";
    static const char damage[] = "\r\n \t:;0aF/";
    uint64_t seed = 1;

    for (unsigned round = 0; round < 5000; round++) {
        char text[sizeof original];
        memcpy(text, original, sizeof text);
        for (uint64_t count = 1 + random_below(&seed, 3); count > 0; count--)
            text[random_below(&seed, sizeof text - 1)] = damage[random_below(&seed, sizeof damage - 1)];
        char *whole = story_of(PARSER_OF_REQUESTS, ibid_span_of(text), SIZE_MAX);
        REQUEST(text, whole);
        free(whole);
    }
}
