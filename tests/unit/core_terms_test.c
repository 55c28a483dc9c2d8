#include "core_rig.h"
#include "message/terms.h"

TEST(terms_cross_as_the_first_header)
{
    struct ibid_buffer headers = {0};

    terms_write(
        &(struct terms){
            true, 0xabc, IBID_SPAN("json/1,raw"), true, true, PRIORITY_LOW, IBID_SPAN("a,b"), {0}},
        &headers);
    ASSERT_BYTES(ibid_buffer_span(&headers),
                 "Ibid-Hop: template=00000abc;handlers=json/1,raw;exact;probe;priority=low;hops=a,b\r\n");
    terms_rewrite_template(headers.data, 0xfedc0198);
    ibid_buffer_add(&headers, IBID_SPAN("Host: x\r\n"));

    struct ibid_span rest = ibid_buffer_span(&headers);
    const struct terms terms = terms_take(&rest);
    CU_ASSERT(terms.semantic && terms.template_id == 0xfedc0198 && terms.exact && terms.probe);
    ASSERT_BYTES(terms.handlers, "json/1,raw");
    ASSERT_BYTES(terms.hops, "a,b");
    ASSERT_BYTES(rest, "Host: x\r\n");
    ibid_buffer_free(&headers);
}

TEST(terms_that_say_nothing_cost_nothing)
{
    struct ibid_buffer headers = {0};

    terms_write(&(struct terms){.template_id = 1, .handlers = IBID_SPAN("json")}, &headers);
    CU_ASSERT(headers.size == 0);
}

TEST(unknown_words_and_later_headers_are_ignored)
{
    struct ibid_span headers = IBID_SPAN("Ibid-Hop: urgent=1;;probe\r\nHost: x\r\nIbid-Hop: exact\r\n");
    const struct terms terms = terms_take(&headers);

    CU_ASSERT(terms.probe && !terms.exact && !terms.semantic);
    CU_ASSERT(!terms_take(&headers).exact && ibid_span_starts_with(headers, "Host"));
}
