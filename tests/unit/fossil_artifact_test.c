#include "runner.h"

#include "format/artifact.h"
#include "format/hash.h"

#include <stdio.h>
#include <stdlib.h>

#define ONE "1111111111111111111111111111111111111111"
#define TWO "22222222222222222222222222222222222222222222222222222222222222AB"
#define DATE "D 2020-01-01T00:00:00\n"

enum { JUST_A_FILE = -1 };

static bool parse_wrapped(const char *before, const char *cards, const char *after, struct artifact *artifact)
{
    char *text = ibid_format("%s%sZ %s\n%s", before, cards, md5_of(ibid_span_of(cards)).hex, after);
    const bool is_parsed = artifact_parse(ibid_span_of(text), artifact);

    free(text);
    return is_parsed;
}

static int type_of(const char *before, const char *cards, const char *after)
{
    struct artifact artifact;
    const int type = parse_wrapped(before, cards, after, &artifact) ? (int)artifact.type : JUST_A_FILE;

    artifact_free(&artifact);
    return type;
}

static const struct {
    const char *cards;
    int type;
} cases[] = {
    {"C x\n" DATE, ARTIFACT_CHECKIN},
    {DATE "F a " ONE "\nP\n", ARTIFACT_CHECKIN},
    {"B " ONE "\n" DATE "F gone\nQ -" ONE " " TWO "\n", ARTIFACT_CHECKIN},
    {"M " ONE "\nM " TWO "\n", ARTIFACT_CLUSTER},
    {DATE "T +x " ONE "\nT +x " TWO " v\nU\n", ARTIFACT_CONTROL},
    {DATE "L A\\spage\nU u\nW 3\nZ \n\n", ARTIFACT_WIKI},
    {DATE "J +a b\nJ a\nK " ONE "\nU u\n", ARTIFACT_TICKET},
    {"A a/b Page\n" DATE, ARTIFACT_ATTACHMENT},
    {DATE "E 2020-01-01 " ONE "\nP " TWO "\nN text/plain\nT +x *\nW 0\n\n", ARTIFACT_TECHNOTE},
    {DATE "G " ONE "\nI " ONE "\nU u\nW 1\nx\n", ARTIFACT_FORUM},
    {DATE "C late\n", JUST_A_FILE},
    {"C x\nC y\n" DATE, JUST_A_FILE},
    {"C two words\n" DATE, JUST_A_FILE},
    {"C undated\n", JUST_A_FILE},
    {DATE "F gone\n", JUST_A_FILE},
    {DATE "F b " ONE "\nF a " ONE "\n", JUST_A_FILE},
    {DATE "F a/../b " ONE "\n", JUST_A_FILE},
    {DATE "F a/ " ONE "\n", JUST_A_FILE},
    {DATE "F a " ONE " w /b\n", JUST_A_FILE},
    {"C x\n" DATE "P " ONE "\nN text/plain\n", JUST_A_FILE},
    {"M " ONE "\nM " ONE "\n", JUST_A_FILE},
    {DATE "T +x *\nU u\n", JUST_A_FILE},
    {DATE "T +beef " ONE "\nU u\n", JUST_A_FILE},
    {DATE "L Two\\s\\sspaces\nU u\nW 0\n\n", JUST_A_FILE},
    {DATE "L Page\nU u\nW 99999999999999999999999\n\n", JUST_A_FILE},
    {DATE "J a\nK " TWO "\nU u\n", JUST_A_FILE},
    {DATE "E 2020-01-01 " ONE "\nT *x *\nW 0\n\n", JUST_A_FILE},
    {DATE "H Title\nI " ONE "\nU u\nW 0\n\n", JUST_A_FILE},
};

TEST(cards_decide_the_type)
{
    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++) {
        const int type = type_of("", cases[i].cards, "");
        if (type != cases[i].type)
            fprintf(stderr, "type %d:\n%s", type, cases[i].cards);
        CU_ASSERT_EQUAL(type, cases[i].type);
    }
}

TEST(only_a_signature_may_surround_the_cards)
{
    const char *cards = "C x\n" DATE;

    CU_ASSERT_EQUAL(type_of("-----BEGIN PGP SIGNED MESSAGE-----\r\nHash: SHA1\r\n\r\n", cards,
                            "-----BEGIN PGP SIGNATURE-----\n\nabc\n"),
                    ARTIFACT_CHECKIN);
    CU_ASSERT_EQUAL(
        type_of("-----BEGIN SSH SIGNED MESSAGE-----\n\n", cards, "-----BEGIN SSH SIGNATURE-----\n"),
        ARTIFACT_CHECKIN);
    CU_ASSERT_EQUAL(type_of("-----BEGIN PGP SIGNED MESSAGE-----\n", cards, ""), JUST_A_FILE);
    CU_ASSERT_EQUAL(type_of("", cards, "# Remove this line\n"), JUST_A_FILE);
    CU_ASSERT_EQUAL(type_of("B " ONE "\n", cards, ""), JUST_A_FILE);
}

TEST(files_are_unescaped_and_a_checkouts_database_is_left_out)
{
    struct artifact artifact;

    CU_ASSERT_FATAL(parse_wrapped("",
                                  DATE "F _fossil_ " ONE "\nF a\\sb " ONE " x old\\sname\nF a! " TWO " l\n"
                                       "F d/.fslckout-wal " ONE "\nF not_FOSSIL_ " ONE "\nU \n",
                                  "", &artifact));
    CU_ASSERT_EQUAL_FATAL(artifact.file_count, 3);
    CU_ASSERT_STRING_EQUAL(artifact.files[0].name, "a b");
    CU_ASSERT_STRING_EQUAL(artifact.files[0].old_name, "old name");
    CU_ASSERT_EQUAL(artifact.files[0].mode, FILE_EXECUTABLE);
    CU_ASSERT_EQUAL(artifact.files[1].mode, FILE_LINK);
    CU_ASSERT_STRING_EQUAL(artifact.user, "anonymous");
    artifact_free(&artifact);
}

TEST(whatever_survives_damage_has_a_date_or_members)
{
    static const char bytes[] = " \n\\/*+-.0FPTWZ";
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        char *cards = ibid_format("%s", cases[random_below(&seed, IBID_COUNT_OF(cases))].cards);
        const size_t at = random_below(&seed, strlen(cards));
        struct artifact artifact;
        cards[at] = bytes[random_below(&seed, sizeof bytes)];
        if (parse_wrapped("", cards, "", &artifact))
            CU_ASSERT(artifact.date || artifact.member_count);
        artifact_free(&artifact);
        free(cards);
    }
}
