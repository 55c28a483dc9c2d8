#include "../../plugins/queue/ledger.h"
#include "../../plugins/queue/record.h"
#include "../../plugins/queue/redact.h"
#include "core_rig.h"

TEST(an_account_remembers_its_latest_statuses)
{
    struct account account = {0};

    for (uint64_t number = 1; number <= 100; number++)
        account_settle(&account, number, 200 + number % 2);
    account_settle(&account, 103, 422);
    CU_ASSERT(account_status(&account, 103) == 422);
    CU_ASSERT(account_status(&account, 102) == 409 && account_status(&account, 101) == 409);
    CU_ASSERT(account_status(&account, 100) == 200 && account_status(&account, 99) == 201);
    CU_ASSERT(account_status(&account, 103 - REMEMBERED + 1) == 200);
    CU_ASSERT(account_status(&account, 103 - REMEMBERED) == 208);
}

TEST(no_old_write_that_was_not_delivered_is_told_as_delivered)
{
    struct account account = {0};

    for (uint64_t number = 1; number <= 1000; number++)
        if (number != 950 - REMEMBERED)
            account_settle(&account, number, number % 20 == 0 ? 302 : 200);
    for (uint64_t number = 20; number < 1000 - REMEMBERED; number += 20)
        CU_ASSERT(account_status(&account, number) == 409);
    CU_ASSERT(account_status(&account, 950 - REMEMBERED) == 409);
    CU_ASSERT(account_status(&account, 19) == 208 && account_status(&account, 901) == 208);
}

TEST(an_account_of_a_later_version_is_refused)
{
    char value[1 + 8 + 8 + 2 * REMEMBERED + 1] = {3, [16] = 7};
    const struct ibid_span key = IBID_SPAN("\0\0\0\0\0\0\0\5");
    struct ledger ledger = {0};

    ledger_init(&ledger);
    CU_ASSERT(!ledger_restore(&ledger, key, ibid_span(value, sizeof value)));
    value[0] = 1;
    CU_ASSERT(ledger_restore(&ledger, key, ibid_span(value, sizeof value)));
    CU_ASSERT(ledger_account(&ledger, 5, "hub")->settled == 7);
    CU_ASSERT(ledger_account(&ledger, 6, "hub")->settled == 0);
    ledger_close(&ledger);
}

TEST(a_write_of_a_later_version_is_refused)
{
    struct ibid_buffer value = {0};
    struct label label;

    label_write((struct label){.series = 5, .time = 6, .status = 422}, &value);
    CU_ASSERT(label_read(ibid_buffer_span(&value), &label));
    CU_ASSERT(label.series == 5 && label.time == 6 && label.status == 422);
    value.data[0]++;
    CU_ASSERT(!label_read(ibid_buffer_span(&value), &label));
    ibid_buffer_free(&value);
}

static void assert_shown(const char *target, const char *headers, const char *body, const char *expected)
{
    const struct message request = {.head = {.method = IBID_SPAN("PUT"),
                                             .target = ibid_span_of(target),
                                             .headers = ibid_span_of(headers)},
                                    .body = ibid_span_of(body)};
    struct ibid_buffer shown = {0};

    redact_request(&request, &shown);
    ibid_buffer_add_byte(&shown, '\0');
    if (!strstr(shown.data, expected) || strstr(shown.data, "sesame"))
        ibid_log(IBID_ERROR, "expected %s in %s", expected, shown.data);
    CU_ASSERT(strstr(shown.data, expected) && !strstr(shown.data, "sesame"));
    ibid_buffer_free(&shown);
}

TEST(a_head_is_shown_without_credentials)
{
    assert_shown("/a?k=sesame&sesame&sesame==", "", "", "/a?k=(hidden)&(hidden)&(hidden)\n");
    assert_shown("/a;id=sesame", "", "", "/a;id=(hidden)\n");
    assert_shown("/bot12:sesameA1b2C3d4E5f6/send", "", "", "/bot12:(hidden)/send");
    assert_shown("/station-1048/WaterLevelReadings/2026-01-31", "", "",
                 "/station-1048/WaterLevelReadings/2026");
    assert_shown("/", "X-Odd: sesame\r\ncontent-type: text/csv\r\n", "",
                 "X-Odd: (hidden)\ncontent-type: text/csv");
}

TEST(a_body_is_shown_without_credentials)
{
    static const char *const cases[][2] = {
        {"{\"apiKey\": \"a\\\"sesame\", \"cm\": 7}", "{\"apiKey\": (hidden), \"cm\": 7}"},
        {"{\"auth\":{\"u\":\"}\",\"p\":[\"sesame\"]},\"cm\":7}", "{\"auth\":(hidden),\"cm\":7}"},
        {"{\"pin\":1234,\"cm\":7}", "{\"pin\":(hidden),\"cm\":7}"},
        {"{\"in\":\"{\\\"token\\\":\\\"sesame\\\"}\",\"cm\":7}", "(hidden)}\",\"cm\":7}"},
        {"[{\"name\":\"password\",\"value\":\"sesame\"}]", "\"value\":(hidden)}]"},
        {"{\"to\":\"https://ada:sesame@hub/a?k=sesame\"}", "https://(hidden)@hub/a?k=(hidden)\""},
        {"user%5Bpass%5D=a%26sesame&cm=7", "user[pass]=(hidden)&cm=7"},
        {"data=%7B%22secret%22%3A%22sesame%22%7D&cm=7", "data={\"secret\":(hidden)}&cm=7"},
        {"<a><w:Password Type=\"t\">sesame</w:Password><cm>7</cm></a>", "(hidden)</w:Password><cm>7</cm>"},
        {"<a key='sesame' cm='7'/>", "<a key=(hidden) cm='7'/>"},
        {"token: open sesame\ncm: 7", "token: (hidden)\ncm: 7"},
        {"--b\r\nContent-Disposition: form-data; name=\"key\"\r\n\r\nsesame\r\n--b--",
         "\"key\"(hidden)\r\n--b--"},
        {"\x81\xa3key\xa6sesame", "(hidden: 12 bytes that are not text)"},
        {"caf\xc3\xa9,7", "caf\xc3\xa9,7"},
    };

    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++)
        assert_shown("/", "", cases[i][0], cases[i][1]);
}
