#include "codec/hop_options.h"
#include "codec_rig.h"

TEST(options_cross_as_the_first_header)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.semantic = true,
                                            .template_id = 0xabc,
                                            .handlers = IBID_SPAN("json/1,raw"),
                                            .exact = true,
                                            .words = IBID_SPAN("probe"),
                                            .priority = IBID_PRIORITY_LOW,
                                            .hops = IBID_SPAN("a,b")},
                      &headers);
    ASSERT_BYTES(ibid_buffer_span(&headers),
                 "Ibid-Hop: template=00000abc;handlers=json/1,raw;exact;priority=low;hops=a,b;probe\r\n");
    hop_options_rewrite_template(headers.data, 0xfedc0198);
    ibid_buffer_add(&headers, IBID_SPAN("Host: x\r\n"));

    struct ibid_span rest = ibid_buffer_span(&headers);
    const struct hop_options hop = hop_options_take(&rest);
    CU_ASSERT(hop.semantic && hop.template_id == 0xfedc0198 && hop.exact);
    ASSERT_BYTES(hop.handlers, "json/1,raw");
    ASSERT_BYTES(hop.hops, "a,b");
    ASSERT_BYTES(rest, "Host: x\r\n");
    ibid_buffer_free(&headers);
}

TEST(options_that_say_nothing_cost_nothing)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.template_id = 1, .handlers = IBID_SPAN("json")}, &headers);
    CU_ASSERT(headers.size == 0);
}

TEST(unknown_words_are_kept_for_plugins_and_later_headers_are_ignored)
{
    struct ibid_span headers =
        IBID_SPAN("Ibid-Hop: urgent=1;;essential;probe\r\nHost: x\r\nIbid-Hop: exact\r\n");
    const struct hop_options hop = hop_options_take(&headers);
    struct ibid_buffer words = {0};
    struct ibid_span value;

    hop_words_copy(hop.words, NULL, &words);
    ASSERT_BYTES(ibid_buffer_span(&words), "urgent=1;probe");
    const struct ibid_hop shown = {.words = ibid_buffer_span(&words)};
    CU_ASSERT(ibid_hop_find(&shown, "urgent", &value) && ibid_span_is(value, "1"));
    CU_ASSERT(ibid_hop_find(&shown, "probe", NULL) && !ibid_hop_find(&shown, "pro", NULL));
    CU_ASSERT(hop.essential && !hop.exact && !hop.semantic);
    CU_ASSERT(!hop_options_take(&headers).exact && ibid_span_starts_with(headers, "Host"));
    ibid_buffer_free(&words);
}

TEST(a_counter_has_a_second_line)
{
    struct ibid_buffer headers = {0};

    hop_options_write(&(struct hop_options){.words = IBID_SPAN("queue=fe;follows"), .counter = 42}, &headers);
    ASSERT_BYTES(ibid_buffer_span(&headers), "Ibid-Hop: queue=fe;follows\r\nIbid-Hop: 42\r\n");

    struct ibid_span rest = ibid_buffer_span(&headers);
    CU_ASSERT(hop_options_take(&rest).counter == 42 && rest.size == 0);
    ibid_buffer_free(&headers);
}

TEST(a_counter_that_is_no_number_is_none)
{
    static const char *const texts[] = {"Ibid-Hop: queue=1\r\nHost: 7\r\n",
                                        "Ibid-Hop: queue=1\r\nIbid-Hop: 7x\r\n"};

    for (size_t i = 0; i < IBID_COUNT_OF(texts); i++) {
        struct ibid_span headers = ibid_span_of(texts[i]);
        CU_ASSERT(hop_options_take(&headers).counter == 0);
    }
}

TEST(a_plugins_word_cannot_become_another_word_or_header)
{
    CU_ASSERT(hop_word_is_valid("tenant", "a=b,c") && hop_word_is_valid("tenant", NULL));
    CU_ASSERT(!hop_word_is_valid("tenant", "a;essential") && !hop_word_is_valid("tenant", "a\r\nHost: b"));
    CU_ASSERT(!hop_word_is_valid("a;b", "") && !hop_word_is_valid("", "") &&
              !hop_word_is_valid("service", "files"));
}
