#include "runner.h"
#include "runtime/base/quantity.h"

#include <ibid/loop.h>
#include <stdlib.h>

static bool means(enum ibid_option_type type, const char *text, uint64_t expected)
{
    uint64_t value;
    return quantity_parse(type, text, &value) && value == expected;
}

static void assert_refused(enum ibid_option_type type, struct ibid_span texts)
{
    for (struct ibid_span piece; ibid_span_cut(&texts, '|', &piece);) {
        char *text = ibid_copy(piece);
        CU_ASSERT(!quantity_parse(type, text, &(uint64_t){0}));
        free(text);
    }
}

TEST(units_may_be_spaced_in_any_case_and_fractional)
{
    CU_ASSERT(means(IBID_OPTION_NUMBER, "18446744073709551615", UINT64_MAX));
    CU_ASSERT(means(IBID_OPTION_SIZE, "512", 512));
    CU_ASSERT(means(IBID_OPTION_SIZE, "64KiB", 65536));
    CU_ASSERT(means(IBID_OPTION_SIZE, "200 mb", 200000000));
    CU_ASSERT(means(IBID_OPTION_SIZE, "1.5GiB", UINT64_C(3) << 29));
    CU_ASSERT(means(IBID_OPTION_DURATION, "0.25s", 250 * IBID_MILLISECOND));
    CU_ASSERT(means(IBID_OPTION_DURATION, "5 MIN", 300 * IBID_SECOND));
    CU_ASSERT(means(IBID_OPTION_DURATION, "1d", 86400 * IBID_SECOND));
}

TEST(nonsense_and_overflow_are_refused)
{
    assert_refused(IBID_OPTION_NUMBER, IBID_SPAN("|-1|1.0|1KB|0x10|18446744073709551616"));
    assert_refused(IBID_OPTION_SIZE, IBID_SPAN("KB|1.5|1.KB|1.2345MB|5s|16777216TiB"));
    assert_refused(IBID_OPTION_DURATION, IBID_SPAN("30|1h30m|.5s|1 week|213504d|213503.999d"));
}

TEST(a_quantity_is_spelled_in_its_largest_whole_unit)
{
    CU_ASSERT_STRING_EQUAL(quantity_spell(IBID_OPTION_SIZE, 64 << 20).text, "64MiB");
    CU_ASSERT_STRING_EQUAL(quantity_spell(IBID_OPTION_SIZE, 3000).text, "3KB");
    CU_ASSERT_STRING_EQUAL(quantity_spell(IBID_OPTION_DURATION, 90 * IBID_SECOND).text, "90s");
    CU_ASSERT_STRING_EQUAL(quantity_spell(IBID_OPTION_DURATION, 120 * IBID_SECOND).text, "2m");
    CU_ASSERT_STRING_EQUAL(quantity_spell(IBID_OPTION_DURATION, 0).text, "0ms");
}
