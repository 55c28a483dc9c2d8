#include "repo/unversioned.h"
#include "runner.h"

static enum standing standing(int64_t our_time, const char *ours, int64_t their_time, const char *theirs)
{
    return edition_compare(&(struct edition){our_time, hash_from(ibid_span_of(ours)), 0},
                           &(struct edition){their_time, hash_from(ibid_span_of(theirs)), 0});
}

TEST(the_six_standings_have_fossils_numbers)
{
    CU_ASSERT_EQUAL(standing(0, "", 5, "a"), 0);
    CU_ASSERT_EQUAL(standing(4, "b", 5, "a"), 1);
    CU_ASSERT_EQUAL(standing(4, "a", 5, "a"), 2);
    CU_ASSERT_EQUAL(standing(5, "a", 5, "a"), 3);
    CU_ASSERT_EQUAL(standing(6, "a", 5, "a"), 4);
    CU_ASSERT_EQUAL(standing(6, "a", 5, "b"), 5);
}

TEST(a_tie_goes_to_the_larger_hash_and_never_to_a_tombstone)
{
    CU_ASSERT_EQUAL(standing(5, "a", 5, "b"), STANDING_OUTDATED);
    CU_ASSERT_EQUAL(standing(5, "b", 5, "a"), STANDING_PREVAILS);
    CU_ASSERT_EQUAL(standing(5, "-", 5, "0"), STANDING_OUTDATED);
    CU_ASSERT_EQUAL(standing(5, "0", 5, "-"), STANDING_PREVAILS);
    CU_ASSERT_EQUAL(standing(6, "-", 5, "0"), STANDING_PREVAILS);
}

TEST(a_name_is_a_simple_relative_path)
{
    static const char *const good[] = {"a", ".a", "a/b..c/...", "kart/søkart.txt", "海図"};
    static const char *const bad[] = {
        "",     "/a",  "a/",   "a//b", ".",     "a/./b",    "../a",         "a/..",         "a\\b", "a b",
        "a\tb", "a\n", "\x80", "\xc3", "\xc3(", "\xc0\xaf", "\xed\xa0\x80", "\xef\xbf\xbf", "🌊"};
    char longest[MAX_UNVERSIONED_NAME + 1];

    for (size_t i = 0; i < IBID_COUNT_OF(good); i++)
        CU_ASSERT(unversioned_is_name(ibid_span_of(good[i])));
    for (size_t i = 0; i < IBID_COUNT_OF(bad); i++)
        CU_ASSERT_FALSE(unversioned_is_name(ibid_span_of(bad[i])));
    memset(longest, 'a', sizeof longest);
    CU_ASSERT(unversioned_is_name(ibid_span(longest, MAX_UNVERSIONED_NAME)));
    CU_ASSERT_FALSE(unversioned_is_name(ibid_span(longest, sizeof longest)));
}
