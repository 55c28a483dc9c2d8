#include "runner.h"
#include "runtime/message/text.h"

#define ASSERT_BYTES(span, literal) CU_ASSERT(ibid_span_equal(span, IBID_SPAN(literal)))

TEST(a_text_splits_into_its_parts)
{
    struct message message;

    CU_ASSERT_FATAL(
        text_parse(IBID_SPAN("PUT /a?b HTTP/1.1\r\nHost: x\r\nEmpty: \r\n\r\n\r\nbo\0dy"), &message));
    ASSERT_BYTES(message.head.method, "PUT");
    ASSERT_BYTES(message.head.target, "/a?b");
    ASSERT_BYTES(message.head.headers, "Host: x\r\nEmpty: \r\n");
    ASSERT_BYTES(message.body, "\r\nbo\0dy");
    CU_ASSERT(message.head.status == 0 && message.head.length == 7);

    CU_ASSERT_FATAL(text_parse(IBID_SPAN("204\r\n\r\n"), &message));
    CU_ASSERT(message.head.status == 204 && message.head.headers.size == 0 && message.body.size == 0);
}

TEST(a_text_that_is_not_safe_as_http_is_refused)
{
    static const char *const texts[] = {"",
                                        "200\r\n",
                                        "100\r\n\r\n",
                                        "20\r\n\r\n",
                                        "200\n\r\n",
                                        "200\r\nName:value\r\n\r\n",
                                        "200\r\nName: value\n\r\n",
                                        "200\r\nName: a\rb\r\n\r\n",
                                        "200\r\nName: \x7f\r\n\r\n",
                                        "200\r\nTwo words: x\r\n\r\n",
                                        "200\r\n: x\r\n\r\n",
                                        "200\r\nName: a\r\n folded\r\n\r\n",
                                        "GET / HTTP/1.0\r\n\r\n",
                                        "GET  HTTP/1.1\r\n\r\n",
                                        "GET /a b HTTP/1.1\r\n\r\n",
                                        "GET /\t HTTP/1.1\r\n\r\n",
                                        "G(T / HTTP/1.1\r\n\r\n"};
    struct message message;

    for (size_t i = 0; i < IBID_COUNT_OF(texts); i++)
        CU_ASSERT(!text_parse(ibid_span_of(texts[i]), &message));
}

TEST(headers_are_limited_to_what_16_bits_can_count)
{
    struct ibid_buffer headers = {0};

    ibid_buffer_printf(&headers, "A: %0*d\r\n", UINT16_MAX - 5, 0);
    CU_ASSERT(headers_are_valid(ibid_buffer_span(&headers)));
    headers.size = 0;
    ibid_buffer_printf(&headers, "A: %0*d\r\n", UINT16_MAX - 4, 0);
    CU_ASSERT(!headers_are_valid(ibid_buffer_span(&headers)));
    ibid_buffer_free(&headers);
}

TEST(a_text_is_written_without_unwanted_headers_in_any_case)
{
    struct ibid_buffer text = {0};

    text_begin(&text, &(struct ibid_head){.status = 200});
    text_add_headers(&text, IBID_SPAN("DATE: 1\r\nB: 2\r\nDates: 3\r\ndate: 4\r\n"), "Date", NULL);
    text_end_head(&text);
    ASSERT_BYTES(ibid_buffer_span(&text), "200\r\nB: 2\r\nDates: 3\r\n\r\n");
    ibid_buffer_free(&text);
}

TEST(a_heads_size_is_what_http_would_take)
{
    const struct ibid_head head = {.method = IBID_SPAN("PUT"),
                                   .target = IBID_SPAN("/a"),
                                   .headers = IBID_SPAN("Host: x\r\n"),
                                   .length = 100};

    CU_ASSERT(head_http_size(&head) == strlen("PUT /a HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n"));
}

static bool is_signed(const char *target, const char *headers)
{
    return head_is_signed(
        &(struct ibid_head){.target = ibid_span_of(target), .headers = ibid_span_of(headers)});
}

TEST(signatures_and_digests_are_noticed)
{
    CU_ASSERT(is_signed("/", "content-digest: sha-256=:x:\r\n"));
    CU_ASSERT(is_signed("/", "Authorization: AWS4-HMAC-SHA256 Signature=1\r\n"));
    CU_ASSERT(is_signed("/a?X-Amz-SignedHeaders=host", ""));
    CU_ASSERT(!is_signed("/signature", "Authorization: Bearer x\r\nX-Digest: 1\r\n"));
}
