#include "handler_rig.h"

TEST(text_leaves_binary_to_raw)
{
    CU_ASSERT(goes_to("text", "\x1b[1mcafé\x1b[0m\f\n"));
    CU_ASSERT(goes_to("raw", "\x1f\x8b\x08\x01\x02\x03"));
    CU_ASSERT(!claims("text", IBID_SPAN("a long line of good text, spoilt by a single \0 in it")));
}

TEST(text_samples_are_keyed_by_their_series)
{
    CU_ASSERT(marks("text", "load1 ¶load1«2.5e-05»\njob:up:sum ¶job:up:sum«NaN» «1700000000»\n"));
    CU_ASSERT(marks("text", "h{le=\"0.5\",p=\"} 1\"} ¶h{le=\"0.5\",p=\"} 1\"}«+Inf»"));
    CU_ASSERT(marks("text", "hits ¶hits«3» # {trace=«\"a\"»} «0.5»"));
}

TEST(text_comments_show_only_numbers_that_stand_alone)
{
    CU_ASSERT(marks("text", "# HELP load15 Load, as in x=y.\n# Took ¶«-0.5» s at «10:00:01».\n"));
}

TEST(text_cells_are_fields)
{
    CU_ASSERT(marks("text", "\xef\xbb\xbf¶site«site»,«t»\r\n¶«12»,«\"a, \"\"b\"\"\"»\r\n¶«»,«»\r\n"));
    CU_ASSERT(marks("text", "¶Old pier«Old pier»\t«1,5»\n¶Quay«Quay»\t«calm sea»"));
    CU_ASSERT(marks("text", "¶a b«a b»;«1,5»;«x»\n¶c«c»;«2,5»;«y»"));
    CU_ASSERT(marks("text", "¶$GPHDT«$GPHDT»,«274.0»,«T*03»\r\n¶$GPROT«$GPROT»,«»,«»,«V*1A»\r\n"));
}

TEST(text_settings_have_a_value_even_without_digits)
{
    CU_ASSERT(marks("text", "Pump state: ¶Pump state«running well»\r\neth0=¶eth0«up»\r\n note = ¶note«a=b»"));
    CU_ASSERT(marks("text", "role:¶role«master»\nFree:  ¶Free«12 kB»\nerror=¶error«»\n"));
}

TEST(text_logs_show_words_with_digits_and_named_values)
{
    CU_ASSERT(marks("text", "Dec ¶«25» «10:00:01» from «10.0.0.1:80»: job [«7f3a»] took «-1.5e3»."));
    CU_ASSERT(marks("text", "level=¶«info» ipv4=«» msg=«\"a \\\" b\"» n=«3»"));
    CU_ASSERT(marks("text", "¶«2026-01-02» «10:00:01»,«120» up\n¶«2026-01-02» «10:00:02»,«7» down"));
    CU_ASSERT(marks("text", "Well, nothing, really.\n\n"));
}
