#include "handler_rig.h"

#include <stdlib.h>

TEST(json_scalars_are_fields)
{
    CU_ASSERT(marks(
        "json", "{\"a\": «-1.5e+3», \"b\":\"«x\\\"y\\u00e9»\", \"c\":«null», \"d\":\"«»\", \"e\":«true»}"));
    CU_ASSERT(marks("json", "[«1»,«false»,\"«a string longer than one word»\"]"));
    CU_ASSERT(marks("json", "«42»"));
    CU_ASSERT(marks("json", "\xef\xbb\xbf{\r\n\t\"a\": «1»\r\n}\r\n"));
}

TEST(json_nested_containers_are_records)
{
    CU_ASSERT(marks("json", "{\"id\":«7»,\"rows\":[[¶«1»,«2»],[¶«3»,«4»],{\"v\":¶«5»}]}"));
}

TEST(json_key_is_the_first_id_of_the_object_itself)
{
    CU_ASSERT(
        marks("json", "[{\"v\":¶a«1»,\"name\":\"«a»\",\"id\":«2»},{\"user_id\":¶3«3»},{\"userId\":¶4«4»}]"));
    CU_ASSERT(marks("json", "[{\"valid\":¶«1»},{\"parent_id\":¶x«null»,\"UUID\":\"«x»\"}]"));
    CU_ASSERT(marks("json", "[{\"v\":¶«1»,\"at\":{\"x\":¶«2»},\"id\":«3»}]"));
}

TEST(json_lines_are_records)
{
    CU_ASSERT(marks("json", "{\"id\":¶1«1»}\r\n{\"id\":¶2«2»}\r\n"));
    CU_ASSERT(marks("json", "¶«1»\n\n¶«2»"));
    CU_ASSERT(marks("json", "{\"id\":«1»\n,\"v\":«2»}\n"));
}

TEST(json_passes_on_what_is_malformed)
{
    static const char *const bodies[] = {
        " ",           "{",        "[1 2]", "[1,]", "[,1]", "[1}",   "{\"a\"}", "{\"a\":1,}",
        "{a:1}",       "[tru]",    "[01]",  "[1.]", "[1e]", "-",     "\"a",     "\"\\x\"",
        "\"\\u12g4\"", "\"a\nb\"", "1 2",   "{}{}", "{}]",  "[NaN]",
    };

    for (size_t i = 0; i < IBID_COUNT_OF(bodies); i++)
        CU_ASSERT(goes_to("text", bodies[i]));
}

TEST(json_nests_512_deep)
{
    char *deepest = nested("{\"a\":1,\"b\":", "0", "}", 512);
    char *reordered = nested("{\"b\":", "0", ",\"a\":1}", 512);
    char *too_deep = nested("{\"b\":", "0", ",\"a\":1}", 513);

    CU_ASSERT(goes_to("json", deepest));
    CU_ASSERT(same("json", deepest, reordered));
    CU_ASSERT(goes_to("text", too_deep));
    CU_ASSERT(different("json", deepest, too_deep));
    free(deepest);
    free(reordered);
    free(too_deep);
}

TEST(json_equality_ignores_spacing_and_member_order)
{
    CU_ASSERT(same("json", "{\"a\":[1,2]}", "\xef\xbb\xbf{ \"a\" : [ 1,\r\n2 ] }\n"));
    CU_ASSERT(
        same("json", "[{\"a\":1,\"b\":{\"c\":[],\"d\":2}},3]", "[{\"b\":{\"d\":2,\"c\":[]},\"a\":1},3]"));
    CU_ASSERT(different("json", "[{\"a\":1,\"b\":2},3]", "[{\"b\":2,\"a\":1},4]"));
    CU_ASSERT(different("json", "{\"a\":1,\"b\":2}", "{\"b\":1,\"a\":2}"));
    CU_ASSERT(different("json", "{\"a\":1,\"b\":[1,2]}", "{\"b\":[2,1],\"a\":1}"));
    CU_ASSERT(different("json", "{\"a\":[[1],[]],\"b\":0}", "{\"b\":0,\"a\":[[],[1]]}"));
    CU_ASSERT(different("json", "{\"a\":1}", "{\"a\":1,\"b\":2}"));
    CU_ASSERT(different("json", "{}", "{\"\":1}"));
    CU_ASSERT(different("json", "{}", "[]"));
    CU_ASSERT(different("json", "[1]", "[\"1\"]"));
    CU_ASSERT(different("json", "[1]", "[1]\n[1]"));
    CU_ASSERT(different("json", "[1]", "[1] x"));
}

TEST(json_equality_keeps_repeated_names_in_order)
{
    CU_ASSERT(same("json", "{\"a\":1,\"a\":2}", "{\"a\":1, \"a\":2}"));
    CU_ASSERT(different("json", "{\"a\":1,\"a\":2}", "{\"a\":2,\"a\":1}"));
    CU_ASSERT(different("json", "{\"b\":0,\"a\":1,\"\\u0061\":2}", "{\"\\u0061\":2,\"a\":1,\"b\":0}"));
}

TEST(json_equality_reads_escapes)
{
    CU_ASSERT(same("json", "{\"a\":\"é/\\n😀\"}", "{\"\\u0061\":\"\\u00E9\\/\\u000a\\ud83d\\ude00\"}"));
    CU_ASSERT(same("json", "[\"\xff\"]", "[ \"\xff\" ]"));
    CU_ASSERT(different("json", "\"\\\\n\"", "\"\\n\""));
    CU_ASSERT(different("json", "\"a\"", "\"a\\u0000\""));
    CU_ASSERT(different("json", "\"\\ud800\"", "\"\\ud801\""));
    CU_ASSERT(different("json", "\"\\ud800\"", "\"\xed\xa0\x80\""));
    CU_ASSERT(different("json", "\"\\u00e9\"", "\"\xe9\""));
    CU_ASSERT(different("json", "\"/\"", "\"\xc0\xaf\""));
    CU_ASSERT(different("json", "{\"\xfe\":1,\"b\":2}", "{\"b\":2,\"\xff\":1}"));
}

TEST(json_equality_forgives_only_rounding_noise)
{
    CU_ASSERT(same("json", "0.3", "0.30000000000000004"));
    CU_ASSERT(same("json", "1", "0.9999999999"));
    CU_ASSERT(same("json", "1500", "1.5E+3"));
    CU_ASSERT(same("json", "-1e-12", "1e-400"));
    CU_ASSERT(same("json", "-0.0", "0"));
    CU_ASSERT(same("json", "1e999", " 1e999"));
    CU_ASSERT(different("json", "1.0", "1.000000002"));
    CU_ASSERT(different("json", "0.5", "-0.5"));
    CU_ASSERT(different("json", "-6e-10", "6e-10"));
    CU_ASSERT(different("json", "-0", "0"));
    CU_ASSERT(different("json", "9007199254740992", "9007199254740993"));
    CU_ASSERT(different("json", "9007199254740992.0", "9007199254740993"));
    CU_ASSERT(different("json", "10000000000.0000001", "10000000000.0000002"));
    CU_ASSERT(different("json", "1e999", "2e999"));
    CU_ASSERT(different("json", "0.0", "1e99999999999999999999"));
}
