#include "../../plugins/queue/history.h"
#include "../../plugins/queue/record.h"
#include "../../plugins/queue/redact.h"
#include "runner.h"

TEST(a_series_remembers_its_latest_statuses)
{
    struct series_state state = {0};

    for (uint64_t number = 1; number <= 100; number++)
        series_settle(&state, number, 200 + number % 2);
    series_settle(&state, 103, 422);
    CU_ASSERT(series_status(&state, 103) == 422);
    CU_ASSERT(series_status(&state, 102) == 409 && series_status(&state, 101) == 409);
    CU_ASSERT(series_status(&state, 100) == 200 && series_status(&state, 99) == 201);
    CU_ASSERT(series_status(&state, 103 - REMEMBERED + 1) == 200);
    CU_ASSERT(series_status(&state, 103 - REMEMBERED) == 208);
}

TEST(no_old_write_that_was_not_delivered_is_told_as_delivered)
{
    struct series_state state = {0};

    for (uint64_t number = 1; number <= 1000; number++)
        if (number != 950 - REMEMBERED)
            series_settle(&state, number, number % 20 == 0 ? 302 : 200);
    for (uint64_t number = 20; number < 1000 - REMEMBERED; number += 20)
        CU_ASSERT(series_status(&state, number) == 409);
    CU_ASSERT(series_status(&state, 950 - REMEMBERED) == 409);
    CU_ASSERT(series_status(&state, 19) == 208 && series_status(&state, 901) == 208);
}

TEST(a_history_of_a_later_version_is_refused)
{
    char value[1 + 8 + 8 + 2 * REMEMBERED + 1] = {3, [16] = 7};
    const struct ibid_span key = IBID_SPAN("\0\0\0\0\0\0\0\5");
    struct history history = {0};

    history_init(&history);
    CU_ASSERT(!history_restore(&history, key, ibid_span(value, sizeof value)));
    value[0] = 1;
    CU_ASSERT(history_restore(&history, key, ibid_span(value, sizeof value)));
    CU_ASSERT(history_series(&history, 5, "hub")->settled == 7);
    CU_ASSERT(history_series(&history, 6, "hub")->settled == 0);
    history_close(&history);
}

TEST(a_write_of_a_later_version_is_refused)
{
    struct ibid_buffer value = {0};
    struct metadata metadata;

    metadata_write((struct metadata){.series = 5, .time = 6, .status = 422}, &value);
    CU_ASSERT(metadata_read(ibid_buffer_span(&value), &metadata));
    CU_ASSERT(metadata.series == 5 && metadata.time == 6 && metadata.status == 422);
    value.data[0]++;
    CU_ASSERT(!metadata_read(ibid_buffer_span(&value), &metadata));
    ibid_buffer_free(&value);
}

TEST(a_tag_is_spelt_as_earlier_releases_read_it)
{
    struct ibid_buffer words = {0};
    struct ibid_hop hop = {0};
    struct tag tag;

    tag_write((struct tag){0xfedcba9876543210, 7, .follows = true, .idempotent = true}, &words, &hop);
    CU_ASSERT(ibid_span_is(hop.words, "queue=fedcba9876543210;idempotent;follows") && hop.counter == 7);
    CU_ASSERT_FATAL(tag_read(&hop, &tag));
    CU_ASSERT(tag.series == 0xfedcba9876543210 && tag.number == 7 && tag.follows && tag.idempotent);
    hop.words = IBID_SPAN("other=1;queue=a");
    CU_ASSERT(tag_read(&hop, &tag) && tag.series == 10 && !tag.follows && !tag.idempotent);
    ibid_buffer_free(&words);
}

TEST(a_tag_needs_a_series_and_a_number)
{
    struct tag tag;

    CU_ASSERT(!tag_read(&(struct ibid_hop){.words = IBID_SPAN("queue=a")}, &tag));
    CU_ASSERT(!tag_read(&(struct ibid_hop){.words = IBID_SPAN("queue=0"), .counter = 1}, &tag));
    CU_ASSERT(!tag_read(&(struct ibid_hop){.words = IBID_SPAN("follows"), .counter = 1}, &tag));
}

static void assert_shown(const char *target, const char *headers, const char *body, const char *expected)
{
    const struct ibid_head request = {
        .method = IBID_SPAN("PUT"), .target = ibid_span_of(target), .headers = ibid_span_of(headers)};
    struct ibid_buffer shown = {0};

    redact_request(&request, ibid_span_of(body), &shown);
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
