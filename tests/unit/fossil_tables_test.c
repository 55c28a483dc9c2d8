#include "fossil_rig.h"
#include "repo/table_store.h"
#include "repo/table_value.h"
#include "service/table_command.h"

#include <stdlib.h>

#define VERSIONS "SELECT name || key || mtime || is_deleted || json FROM fx_ibid_rows_1 ORDER BY name, key"
#define BUOYS "SELECT id || '=' || coalesce(name, 'NULL') FROM fx_buoys ORDER BY id"

#define TABLE(...) table((const char *[]){__VA_ARGS__}, IBID_COUNT_OF(((const char *[]){__VA_ARGS__})))

static void table(const char *const *words, size_t count)
{
    struct ibid_buffer output = {0};
    struct ibid_error error;

    if (table_command(words, count, NULL, &output, &error) != 0)
        CU_assertImplementation(CU_FALSE, __LINE__, error.text, __FILE__, "", CU_FALSE);
    ibid_buffer_free(&output);
}

static const char *buoy_station(struct scratch *scratch, const char *name)
{
    const char *path = station_new(scratch, name);

    TABLE("create", path, "buoys", "id:integer:key", "name:text");
    return path;
}

/* Stores rows from `first` up to `end`, with a time of the test's choosing. A NULL name deletes. */
static void plant(const char *path, int first, int end, const char *name, int64_t mtime)
{
    struct repo *repo = station_begin(path);
    struct table buoys;
    struct ibid_error error;

    CU_ASSERT_FATAL(table_load(&repo->db, IBID_SPAN("buoys"), &buoys));
    for (int id = first; id < end; id++) {
        char *json =
            name ? ibid_format("{\"id\":%d,\"name\":\"%s\"}", id, name) : ibid_format("{\"id\":%d}", id);
        struct row row;
        CU_ASSERT_FATAL(row_read(&row, &buoys, ibid_span_of(json), mtime, !name, &error));
        table_store(&repo->db, &buoys, &row);
        row_free(&row);
        free(json);
    }
    station_end(repo);
}

static struct network sync_in(struct network network, const char *client, const char *server)
{
    station_sync((struct sync_options){.repository = client, .pulls = true, .pushes = true}, server,
                 &network);
    return network;
}

static struct network sync_with(const char *client, const char *server)
{
    return sync_in((struct network){0}, client, server);
}

static bool lists(const char *path, const char *sql, const char *expected)
{
    char *lines = station_list(path, sql);
    const bool is_so = strcmp(lines, expected) == 0;

    free(lines);
    return is_so;
}

static bool key_is(const char *type, const char *json, const char *expected)
{
    struct table table;
    struct row row;
    struct ibid_error error;

    CU_ASSERT(table_start(&table, IBID_SPAN("t"), &error) &&
              table_add_column(&table, IBID_SPAN("name"), IBID_SPAN("text"), true, &error) &&
              table_add_column(&table, IBID_SPAN("id"), ibid_span_of(type), true, &error));
    const bool is_so = row_read(&row, &table, ibid_span_of(json), 0, false, &error)
                           ? expected && strcmp(row.key.hex, expected) == 0
                           : !expected;
    row_free(&row);
    return is_so;
}

TEST(keys_hash_by_their_declared_type)
{
    static const char seven[] = "c6fe6e2a9d2cb1ef2a25e607404013e189c422e4";

    CU_ASSERT(key_is("integer", "{\"name\":\"a\",\"id\":7}", seven));
    CU_ASSERT(key_is("real", "{\"id\":0.7e1,\"name\":\"a\"}", seven));
    CU_ASSERT(key_is("real", "{\"id\":-0.0,\"name\":\"\"}", sha1_of(IBID_SPAN("id=0\0name=")).hex));
    CU_ASSERT(key_is("blob", "{\"id\":\"AP8=\",\"name\":\"a\"}", sha1_of(IBID_SPAN("id=00ff\0name=a")).hex));
    CU_ASSERT(key_is("integer", "{\"id\":9007199254740993,\"name\":\"a\"}",
                     sha1_of(IBID_SPAN("id=9007199254740993\0name=a")).hex));
    CU_ASSERT(key_is("integer", "{\"id\":\"7\",\"name\":\"a\"}", NULL));
    CU_ASSERT(key_is("blob", "{\"id\":\"A=P8\",\"name\":\"a\"}", NULL));
    CU_ASSERT(key_is("text", "{\"id\":\"a\\u0000\",\"name\":\"a\"}", NULL));
}

TEST(reals_print_short_and_without_exponent)
{
    static const char *const samples[] = {"0",
                                          "1",
                                          "-1.5",
                                          "0.1",
                                          "0.00000012",
                                          "1500",
                                          "123.456",
                                          "0.30000000000000004",
                                          "1000000000000000000000"};

    for (size_t i = 0; i < IBID_COUNT_OF(samples); i++) {
        struct ibid_buffer text = {0};
        cell_print(value_real(strtod(samples[i], NULL)), &text);
        CU_ASSERT(ibid_span_is(ibid_buffer_span(&text), samples[i]));
        ibid_buffer_free(&text);
    }
}

TEST(equal_times_converge_whichever_end_asks)
{
    struct scratch scratch = scratch_new();
    const char *stations[4];

    for (size_t i = 0; i < 4; i++) {
        stations[i] = buoy_station(&scratch, (char[]){(char)('a' + i), '\0'});
        plant(stations[i], 0, 20, i % 2 ? "odd" : "even", 5);
        plant(stations[i], 20, 40, i % 2 ? "odd" : NULL, 5);
    }
    sync_with(stations[0], stations[1]);
    sync_with(stations[3], stations[2]);
    for (size_t i = 1; i < 4; i++)
        CU_ASSERT(stations_agree(stations[0], stations[i], VERSIONS) &&
                  stations_agree(stations[0], stations[i], BUOYS));
    scratch_remove(&scratch);
}

TEST(a_local_write_beats_a_row_from_the_future)
{
    struct scratch scratch = scratch_new();
    const char *hub = buoy_station(&scratch, "hub"), *leaf = station_new(&scratch, "leaf");

    plant(hub, 1, 3, "early", stamp_now() + 1000000000);
    sync_with(leaf, hub);
    TABLE("put", leaf, "buoys", "id=1", "name=late");
    TABLE("delete", leaf, "buoys", "id=2");
    sync_with(leaf, hub);
    CU_ASSERT(lists(hub, BUOYS, "1=late\n"));
    scratch_remove(&scratch);
}

TEST(a_tombstone_crosses_a_hub_that_never_had_the_row)
{
    struct scratch scratch = scratch_new();
    const char *hub = station_new(&scratch, "hub");
    const char *one = station_new(&scratch, "one"), *other = station_new(&scratch, "other");

    TABLE("create", one, "seen", "id:text:key");
    TABLE("put", one, "seen", "id=a");
    sync_with(other, one);
    CU_ASSERT(lists(other, "SELECT id FROM fx_seen", "a\n"));
    TABLE("delete", one, "seen", "id=a");
    sync_with(one, hub);
    sync_with(other, hub);
    CU_ASSERT(lists(other, "SELECT id FROM fx_seen", ""));
    TABLE("put", other, "seen", "id=a");
    sync_with(other, hub);
    sync_with(one, hub);
    CU_ASSERT(lists(one, "SELECT id FROM fx_seen", "a\n"));
    scratch_remove(&scratch);
}

TEST(columns_added_apart_are_joined)
{
    struct scratch scratch = scratch_new();
    const char *hub = buoy_station(&scratch, "hub"), *leaf = buoy_station(&scratch, "leaf");

    TABLE("create", hub, "buoys", "id:integer:key", "name:text", "depth:real");
    TABLE("put", hub, "buoys", "id=1", "depth=2.5");
    TABLE("create", leaf, "buoys", "id:integer:key", "name:text", "colour:text");
    TABLE("put", leaf, "buoys", "id=2", "colour=red");
    sync_with(leaf, hub);
    CU_ASSERT(lists(hub, "SELECT coalesce(depth, colour) FROM fx_buoys ORDER BY id", "2.5\nred\n"));
    CU_ASSERT(lists(leaf, "SELECT coalesce(depth, colour) FROM fx_buoys ORDER BY id", "2.5\nred\n"));
    CU_ASSERT_EQUAL(sync_with(leaf, hub).rounds, 1);
    scratch_remove(&scratch);
}

TEST(bytes_follow_what_has_changed)
{
    struct scratch scratch = scratch_new();
    const char *hub = station_new(&scratch, "hub"), *leaf = station_new(&scratch, "leaf");
    const struct network bare = sync_with(leaf, hub);

    TABLE("create", hub, "buoys", "id:integer:key", "name:text");
    plant(hub, 0, 10000, "a", 1);
    CU_ASSERT_EQUAL(sync_with(leaf, hub).rounds, 2);
    const struct network idle = sync_with(leaf, hub);
    CU_ASSERT_EQUAL(idle.rounds, 1);
    CU_ASSERT_EQUAL(idle.bytes, bare.bytes + SUMMARY_DIGITS - 1);

    plant(hub, 7, 8, NULL, 2);
    const struct network one = sync_with(leaf, hub);
    CU_ASSERT(stations_agree(hub, leaf, VERSIONS));
    CU_ASSERT(one.rounds <= 6 && one.bytes < 6 * bare.bytes + 4000);
    scratch_remove(&scratch);
}

TEST(small_budgets_and_lossy_rounds_converge)
{
    static const size_t budgets[] = {1, 700, 4000};

    for (uint64_t seed = 0; seed < IBID_COUNT_OF(budgets); seed++) {
        struct scratch scratch = scratch_new();
        const char *hub = buoy_station(&scratch, "hub"), *leaf = buoy_station(&scratch, "leaf");
        uint64_t random = seed;
        const int count = 40 + 150 * (int)seed;

        plant(hub, 0, count, "hub", 2);
        plant(leaf, count / 2, count, NULL, 3);
        plant(leaf, count * 3 / 4, count * 3 / 2, "leaf", 1);
        const struct network network = sync_in(
            (struct network){
                .random = &random, .loss_percent = 10, .repeat_percent = 10, .budget = budgets[seed]},
            leaf, hub);
        CU_ASSERT(stations_agree(hub, leaf, VERSIONS) && stations_agree(hub, leaf, BUOYS));
        CU_ASSERT(network.bytes / network.rounds < 2 * budgets[seed] + 1500);
        char *live = ibid_format("%d\n", count * 3 / 2 - (count * 3 / 4 - count / 2));
        CU_ASSERT(lists(hub, "SELECT count(*) FROM fx_buoys", live));
        free(live);
        scratch_remove(&scratch);
    }
}
