#include "core_rig.h"
#include "codec/hop_options.h"

TEST(terms_cross_as_the_first_header)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.semantic = true,
                                .template_id = 0xabc,
                                .handlers = IBID_SPAN("json/1,raw"),
                                .exact = true,
                                .probe = true,
                                .priority = PRIORITY_LOW,
                                .hops = IBID_SPAN("a,b")},
                &headers);
    ASSERT_BYTES(ibid_buffer_span(&headers),
                 "Ibid-Hop: template=00000abc;handlers=json/1,raw;exact;probe;priority=low;hops=a,b\r\n");
    hop_options_rewrite_template(headers.data, 0xfedc0198);
    ibid_buffer_add(&headers, IBID_SPAN("Host: x\r\n"));

    struct ibid_span rest = ibid_buffer_span(&headers);
    const struct hop_options hop = hop_options_take(&rest);
    CU_ASSERT(hop.semantic && hop.template_id == 0xfedc0198 && hop.exact && hop.probe);
    ASSERT_BYTES(hop.handlers, "json/1,raw");
    ASSERT_BYTES(hop.hops, "a,b");
    ASSERT_BYTES(rest, "Host: x\r\n");
    ibid_buffer_free(&headers);
}

TEST(terms_that_say_nothing_cost_nothing)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.template_id = 1, .handlers = IBID_SPAN("json")}, &headers);
    CU_ASSERT(headers.size == 0);
}

TEST(unknown_words_and_later_headers_are_ignored)
{
    struct ibid_span headers = IBID_SPAN("Ibid-Hop: urgent=1;;probe\r\nHost: x\r\nIbid-Hop: exact\r\n");
    const struct hop_options hop = hop_options_take(&headers);

    CU_ASSERT(hop.probe && !hop.exact && !hop.semantic);
    CU_ASSERT(!hop_options_take(&headers).exact && ibid_span_starts_with(headers, "Host"));
}

TEST(a_queued_write_has_its_number_on_a_second_line)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.mark = {0xfedcba9876543210, 42, true, false}}, &headers);
    ASSERT_BYTES(ibid_buffer_span(&headers), "Ibid-Hop: queue=fedcba9876543210;follows\r\nIbid-Hop: 42\r\n");

    struct ibid_span rest = ibid_buffer_span(&headers);
    const struct mark mark = hop_options_take(&rest).mark;
    CU_ASSERT(mark.series == 0xfedcba9876543210 && mark.number == 42 && mark.follows && rest.size == 0);
    ibid_buffer_free(&headers);
}

TEST(a_mark_with_no_number_is_none)
{
    static const char *const texts[] = {"Ibid-Hop: queue=1\r\nHost: 7\r\n",
                                        "Ibid-Hop: queue=1\r\nIbid-Hop: x\r\n",
                                        "Ibid-Hop: queue=1\r\nIbid-Hop: 0\r\n"};

    for (size_t i = 0; i < IBID_COUNT_OF(texts); i++) {
        struct ibid_span headers = ibid_span_of(texts[i]);
        CU_ASSERT(hop_options_take(&headers).mark.series == 0);
    }
}
