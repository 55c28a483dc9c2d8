#include "format/record.h"
#include "repo/settings.h"
#include "repo/user.h"
#include "runner.h"

#include <stdlib.h>

static bool holds(const struct record *record, const char *column, enum literal_kind kind,
                  struct ibid_span bytes)
{
    const struct literal *literal = record_find(record, column);
    return literal && literal->kind == kind && ibid_span_equal(literal->bytes, bytes);
}

TEST(a_record_has_every_kind_of_literal)
{
    struct record record;

    CU_ASSERT_FATAL(record_parse(
        IBID_SPAN("2440587.5 'it''s a key' a 'x\n'' y' b X'00fF' c NULL d -1.5e+20 e '' f x''\r\n"),
        &record));
    CU_ASSERT(ibid_span_is(record.mtime, "2440587.5") && ibid_span_is(record.key, "it's a key"));
    CU_ASSERT(holds(&record, "a", LITERAL_TEXT, IBID_SPAN("x\n' y")));
    CU_ASSERT(holds(&record, "b", LITERAL_BLOB, IBID_SPAN("\0\xff")));
    CU_ASSERT(holds(&record, "c", LITERAL_NULL, IBID_SPAN("")));
    CU_ASSERT(holds(&record, "d", LITERAL_NUMBER, IBID_SPAN("-1.5e+20")));
    CU_ASSERT(holds(&record, "e", LITERAL_TEXT, IBID_SPAN("")));
    CU_ASSERT(holds(&record, "f", LITERAL_BLOB, IBID_SPAN("")));
    CU_ASSERT_PTR_NULL(record_find(&record, "g"));
    record_free(&record);
}

TEST(a_record_has_nothing_but_literals)
{
    static const char *const malformed[] = {
        "",
        "1",
        "now 'k'",
        "1. 'k'",
        "1 k",
        "1 2",
        "1 ''",
        "1 'k",
        "1 'k' v",
        "1 'k' v 'a''",
        "1 'k' v 'a'||'b'",
        "1 'k' v (1)",
        "1 'k' v pw",
        "1 'k' v 1e",
        "1 'k' v X'0'",
        "1 'k' v X'0g'",
        "1 'k' v X'00",
        "1 'k' a 1 b 1 c 1 d 1 e 1 f 1 g 1 h 1 i 1 j 1 k 1 l 1 m 1 n 1 o 1 p 1 q 1",
    };

    for (size_t i = 0; i < IBID_COUNT_OF(malformed); i++) {
        struct record record;
        CU_assertImplementation(!record_parse(ibid_span_of(malformed[i]), &record), __LINE__, malformed[i],
                                __FILE__, "", CU_FALSE);
        record_free(&record);
    }
}

TEST(what_sqlite_quotes_is_read_back)
{
    struct db db = {0};
    uint64_t seed = 1;

    CU_ASSERT_FATAL(sqlite3_open(":memory:", &db.handle) == SQLITE_OK);
    for (int round = 0; round < 500; round++) {
        char bytes[24];
        const struct ibid_span span = ibid_span(bytes, random_below(&seed, sizeof bytes));
        struct record record;
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = "'' \nxX0\xc3"[random_below(&seed, 8)];
        char *text =
            db_string(&db, "SELECT '1 ''k'' t ' || quote(?1) || ' b ' || quote(?2)", span, value_blob(span));
        CU_ASSERT(record_parse(ibid_span_of(text), &record));
        CU_ASSERT(holds(&record, "t", LITERAL_TEXT, span) && holds(&record, "b", LITERAL_BLOB, span));
        record_free(&record);
        free(text);
    }
    db_close(&db);
}

TEST(only_listed_settings_travel)
{
    static const char *const kept_at_home[] = {"",       "project-code", "last-sync-pw", "th1-setup",
                                               "editor", "cs",           "css2",         "walias:"};

    CU_ASSERT_EQUAL(groups_of_setting(IBID_SPAN("project-name")), GROUP_PROJECT);
    CU_ASSERT_EQUAL(groups_of_setting(IBID_SPAN("walias:/home")), GROUP_ALIAS);
    for (size_t i = 0; i < IBID_COUNT_OF(kept_at_home); i++)
        CU_ASSERT_EQUAL(groups_of_setting(ibid_span_of(kept_at_home[i])), 0);
}

TEST(users_and_addresses_need_rights_of_their_own)
{
    const unsigned secret = GROUP_USER | GROUP_EMAIL;

    CU_ASSERT_EQUAL(groups_readable(RIGHT_CLONE | RIGHT_ADDRESSES), 0);
    CU_ASSERT_EQUAL(groups_readable(RIGHT_READ | RIGHT_WRITE), ALL_GROUPS & ~secret);
    CU_ASSERT_EQUAL(groups_readable(RIGHT_READ | RIGHT_ADDRESSES) & secret, GROUP_EMAIL);
    CU_ASSERT_EQUAL(groups_readable(RIGHT_READ | RIGHT_ADMIN) & secret, GROUP_USER);
}
