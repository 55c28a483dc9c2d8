/* Whatever changes, the far end rebuilds the very same bytes and fields. */
#include "compact_rig.h"
#include "compact_sheet.h"

#include "codec/compact/number.h"

#include <stdlib.h>
#include <time.h>

enum { CHAINS = 8, CHAIN_LENGTH = 40 };

static void rebuild_chains(enum body_kind kind, const char *handler_name)
{
    unsigned by_fields = 0;
    unsigned by_handler = 0;

    for (unsigned seed = 0; seed < CHAINS; seed++) {
        struct sheet sheet = sheet_start(seed * BODY_KINDS + kind, kind, seed % 2);
        struct chain chain = chain_start();

        for (unsigned i = 0; i < CHAIN_LENGTH; i++) {
            chain_send(&chain, sheet_next(&sheet));
            const struct ibid_handler *handler = chain.received->layout->handler;
            by_fields += chain.form == FORM_FIELDS;
            by_handler += handler && strcmp(handler->name, handler_name) == 0;
        }
        chain_end(&chain);
        sheet_end(&sheet);
    }
    CU_ASSERT(by_fields > CHAINS * CHAIN_LENGTH / 2);
    CU_ASSERT(by_handler > CHAINS * CHAIN_LENGTH / 2);
}

TEST(json_is_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_JSON, "json");
}

TEST(xml_is_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_XML, "xml");
}

TEST(html_is_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_HTML, "html");
}

TEST(text_is_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_TEXT, "text");
}

TEST(raw_bytes_are_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_RAW, "raw");
}

TEST(binary_integers_are_rebuilt_under_random_edits)
{
    rebuild_chains(BODY_BINARY, "binary");
}

TEST(a_chain_may_change_its_kind_of_body)
{
    struct sheet sheet = sheet_start(1, BODY_JSON, false);
    struct chain chain = chain_start();

    for (unsigned i = 0; i < CHAIN_LENGTH; i++) {
        sheet.kind = (enum body_kind)random_below(&sheet.seed, BODY_KINDS);
        sheet.count %= 4;
        chain_send(&chain, sheet_next(&sheet));
    }
    chain_end(&chain);
    sheet_end(&sheet);
}

TEST(any_jumble_of_digits_and_signs_follows_any_other)
{
    static const char alphabet[] = "0000111999-.,eE+: ";
    struct chain chain = chain_start();
    struct ibid_buffer body = {0};
    char value[] = "-12.50e+03 1,000 10:00:59";
    uint64_t seed = 1;

    for (unsigned i = 0; i < 3000; i++) {
        const size_t place = random_below(&seed, strlen(value));
        value[place] = alphabet[random_below(&seed, strlen(alphabet))];
        ibid_buffer_printf(&body, "{\"reading\":\"%s\"}", value);
        chain_send_body(&chain, &body);
    }
    chain_end(&chain);
}

TEST(dates_agree_with_the_c_library)
{
    uint64_t seed = 1;
    char text[MAX_SPELLING];
    struct number number;
    struct tm date;

    for (unsigned i = 0; i < 5000; i++) {
        const time_t time = (time_t)random_below(&seed, sizeof time > 4 ? INT64_C(253402300800) : INT32_MAX);
        const struct ibid_span span =
            ibid_span(text, strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S", gmtime_r(&time, &date)));
        CU_ASSERT_FATAL(number_find(span, 0, &number) && number.value.digits == time);
        CU_ASSERT_FATAL(number_is_spelled(number.value, number.style, span));
    }
}

TEST(a_message_of_the_greatest_size_crosses_as_fields)
{
    struct chain chain = chain_start();
    char *text = ibid_alloc(MAX_TEXT_SIZE);

    memcpy(text, "200\r\n\r\n", sizeof "200\r\n\r\n");
    chain_send(&chain, ibid_span(text, MAX_TEXT_SIZE));
    text[MAX_TEXT_SIZE / 2] = '7';
    CU_ASSERT(chain_send(&chain, ibid_span(text, MAX_TEXT_SIZE)) < 40);
    CU_ASSERT_EQUAL(chain.form, FORM_FIELDS);
    free(text);
    chain_end(&chain);
}
