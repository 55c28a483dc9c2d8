#include "codec/scalar.h"
#include "codec/typed.h"
#include "codec_rig.h"

enum { HEADER_SIZE = 8, FLAG_COMPRESSED = 1 };

static bool rebuilds(const struct document *base, struct ibid_span payload, const struct document *document)
{
    struct ibid_buffer text = {0};
    const bool same =
        typed_decode(base, payload, &text) && ibid_span_equal(ibid_buffer_span(&text), document->text);

    ibid_buffer_free(&text);
    return same;
}

static bool is_refused(const struct document *base, struct ibid_span payload)
{
    struct ibid_buffer text = {0};
    const bool decoded = typed_decode(base, payload, &text);

    ibid_buffer_free(&text);
    return !decoded;
}

static struct document *reply_of(struct ibid_span body)
{
    return document_of("200\r\n\r\n%.*s", IBID_SPAN_ARGS(body));
}

/* The payload from one body to another, once it is seen to rebuild the second. It lasts until the next call.
 */
static struct ibid_span payload_between(struct ibid_span old_body, struct ibid_span new_body)
{
    static struct ibid_buffer payload;
    struct document *base = reply_of(old_body), *document = reply_of(new_body);

    payload.size = 0;
    typed_encode(base, document, 0x04030201, &payload);
    CU_ASSERT(rebuilds(base, ibid_buffer_span(&payload), document));
    document_release(base);
    document_release(document);
    return ibid_buffer_span(&payload);
}

static uint64_t value_count(struct ibid_span payload)
{
    return ibid_load_little(payload.data + HEADER_SIZE - 2, 2);
}

static bool reads_as(struct ibid_span value, struct ibid_span text)
{
    struct ibid_buffer read = {0};
    struct ibid_reader in = {.rest = value};
    const bool same = scalar_read(&in, &read) && ibid_reader_finished(&in) &&
                      ibid_span_equal(ibid_buffer_span(&read), text);

    ibid_buffer_free(&read);
    return same;
}

TEST(a_value_takes_the_type_that_keeps_its_spelling)
{
    const struct ibid_span cases[][2] = {
        {IBID_SPAN("null"), IBID_SPAN("\0")},
        {IBID_SPAN("\xff"), IBID_SPAN("\1\1\0\xff")},
        {IBID_SPAN(""), IBID_SPAN("\2\0\0")},
        {IBID_SPAN("on"), IBID_SPAN("\2\2\0on")},
        {IBID_SPAN("-2"), IBID_SPAN("\3\xfe\xff\xff\xff\xff\xff\xff\xff")},
        {IBID_SPAN("4294967296"), IBID_SPAN("\3\0\0\0\0\1\0\0\0")},
        {IBID_SPAN("1.5"), IBID_SPAN("\4\0\0\0\0\0\0\xf8\x3f")},
        {IBID_SPAN("true"), IBID_SPAN("\5\1")},
        {IBID_SPAN("false"), IBID_SPAN("\5\0")},
        {IBID_SPAN("1.50"), IBID_SPAN("\2\4\0001.50")},
        {IBID_SPAN("-0"), IBID_SPAN("\2\2\0-0")},
        {IBID_SPAN("9223372036854775808"), IBID_SPAN("\2\x13\0009223372036854775808")},
    };

    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++) {
        struct ibid_buffer value = {0};
        scalar_write(cases[i][0], &value);
        CU_ASSERT(ibid_span_equal(ibid_buffer_span(&value), cases[i][1]) &&
                  reads_as(cases[i][1], cases[i][0]));
        ibid_buffer_free(&value);
    }
    CU_ASSERT(reads_as(IBID_SPAN("\7\2\0\0\0[]"), IBID_SPAN("[]")));
    CU_ASSERT(!reads_as(IBID_SPAN("\6"), IBID_SPAN("")));
}

TEST(a_diff_holds_only_the_changed_field_and_is_little_endian)
{
    ASSERT_BYTES(payload_between(IBID_SPAN("[1, 2, 3]"), IBID_SPAN("[1, 258, 3]")), "\5\2\1\2\3\4\1\0"
                                                                                    "\4\0\3\2\1\0\0\0\0\0\0");
}

TEST(lz4_is_used_only_where_it_shrinks)
{
    const struct ibid_span varied = IBID_SPAN("no four bytes come twice in this");
    struct ibid_buffer zeros = {0};

    struct ibid_span payload = payload_between(IBID_SPAN("[]"), varied);
    CU_ASSERT(!(payload.data[1] & FLAG_COMPRESSED) && payload.size == HEADER_SIZE + 5 + varied.size);

    ibid_buffer_printf(&zeros, "%0500d", 0);
    payload = payload_between(IBID_SPAN("[]"), ibid_buffer_span(&zeros));
    CU_ASSERT((payload.data[1] & FLAG_COMPRESSED) && payload.size < 60);
    ASSERT_BYTES(ibid_span(payload.data + HEADER_SIZE, 4), "\x04\x22\x4d\x18");
    ibid_buffer_free(&zeros);
}

TEST(another_version_flag_or_field_is_refused)
{
    struct document *base = reply_of(IBID_SPAN("[1]"));

    CU_ASSERT(rebuilds(base, IBID_SPAN("\5\2\0\0\0\0\0\0"), base));
    CU_ASSERT(is_refused(base, IBID_SPAN("\4\2\0\0\0\0\0\0")));
    CU_ASSERT(is_refused(base, IBID_SPAN("\6\2\0\0\0\0\0\0")));
    CU_ASSERT(is_refused(base, IBID_SPAN("\5\6\0\0\0\0\0\0")));
    CU_ASSERT(is_refused(NULL, IBID_SPAN("\5\2\0\0\0\0\0\0")));
    CU_ASSERT(is_refused(base, IBID_SPAN("\5\2\0\0\0\0\1\0"
                                         "\4\0\0")));
    document_release(base);
}

/* A JSON array of `count` numbers, of which those from `first_one` on are 1. The caller frees it. */
static struct ibid_buffer bits(size_t count, size_t first_one)
{
    struct ibid_buffer array = {0};

    for (size_t i = 0; i < count; i++)
        ibid_buffer_add(&array, ibid_span(i < first_one ? ",0" : ",1", 2));
    array.data[0] = '[';
    ibid_buffer_add_byte(&array, ']');
    return array;
}

static uint64_t values_to_change(size_t count, size_t first_changed)
{
    struct ibid_buffer old = bits(count, count), new = bits(count, first_changed);
    const uint64_t values = value_count(payload_between(ibid_buffer_span(&old), ibid_buffer_span(&new)));

    ibid_buffer_free(&old);
    ibid_buffer_free(&new);
    return values;
}

TEST(what_overflows_16_bits_crosses_in_a_coarser_form)
{
    /* Two indexes name the whole head and body, and one the status. */
    enum { MOST_FIELDS = UINT16_MAX + 1 - 3 };
    struct ibid_buffer long_field = {0};

    CU_ASSERT(values_to_change(MOST_FIELDS, MOST_FIELDS - 10) == 10);
    CU_ASSERT(values_to_change(MOST_FIELDS + 1, MOST_FIELDS - 10) == 2);
    CU_ASSERT(values_to_change(MOST_FIELDS, 0) == 2);

    ibid_buffer_printf(&long_field, "[\"%0*d\"]", 2 * UINT16_MAX + 1, 0);
    CU_ASSERT(value_count(payload_between(IBID_SPAN("[\"a\"]"), ibid_buffer_span(&long_field))) == 3);
    ibid_buffer_free(&long_field);
}

static struct document *random_reply(uint64_t *dice)
{
    static const char *const values[] = {"0",      "-7",   "1.25",       "1.250", "1e+30",
                                         "1e999",  "true", "null",       "\"\"",  "\"caf\xc3\xa9\"",
                                         "\"12\"", "[]",   "{\"a\": 1}", "broken"};
    struct ibid_buffer items = {0};

    for (uint64_t count = 1 + random_below(dice, 2) * 9; count; count--)
        ibid_buffer_printf(&items, "%s,",
                           values[random_below(dice, 1 + random_below(dice, IBID_COUNT_OF(values)))]);
    const unsigned age = (unsigned)random_below(dice, 3);
    struct document *reply = document_of("%u\r\n%s: %u\r\n\r\n[%.*s0]", 200 + age / 2, age ? "Age" : "Tag",
                                         age, IBID_SPAN_ARGS(items));
    ibid_buffer_free(&items);
    return reply;
}

TEST(any_reply_is_rebuilt_from_its_whole_payload_and_from_no_less)
{
    uint64_t dice = 1;

    for (int round = 0; round < 400; round++) {
        struct document *base = round % 8 ? random_reply(&dice) : NULL, *document = random_reply(&dice);
        struct ibid_buffer payload = {0};
        typed_encode(base, document, 0, &payload);
        CU_ASSERT(rebuilds(base, ibid_buffer_span(&payload), document));
        for (size_t size = round % 10 ? payload.size - 1 : 0; size < payload.size; size++)
            CU_ASSERT(is_refused(base, ibid_span(payload.data, size)));
        ibid_buffer_add_byte(&payload, 0);
        CU_ASSERT(is_refused(base, ibid_buffer_span(&payload)));
        ibid_buffer_free(&payload);
        document_release(base);
        document_release(document);
    }
}
