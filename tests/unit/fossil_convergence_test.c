/* Five peers change things and sync at random, over a carrier that loses and repeats rounds. */
#include "fossil_rig.h"
#include "repo/unversioned.h"
#include "service/table_command.h"

#include <stdio.h>
#include <stdlib.h>

enum { PEERS = 5, EVENTS = 70, KEYS = 4 };

static const char *const contents[] = {
    HELD_ARTIFACTS,
    "SELECT (SELECT uuid FROM blob WHERE rid = pid) || (SELECT uuid FROM blob WHERE rid = cid) FROM plink "
    "ORDER BY 1",
    "SELECT name || mtime || hash FROM unversioned WHERE hash IS NOT NULL ORDER BY 1",
};

struct simulation {
    uint64_t random;
    struct scratch scratch;
    const char *peers[PEERS];
    struct ibid_buffer log;
};

static uint64_t below(struct simulation *simulation, uint64_t bound)
{
    return random_below(&simulation->random, bound);
}

/* Gives what the command printed, for the caller to free. `words` is freed. */
static char *run_table_command(char *words)
{
    const char *list[8];
    struct ibid_buffer output = {0};
    struct ibid_error error;
    size_t count = 0;

    for (char *rest = words; rest;)
        list[count++] = strsep(&rest, "\t");
    /* Deleting a row that has not come yet is a failure, and no matter. */
    CU_ASSERT(table_command(list, count, "/", &output, &error) == 0 || strcmp(list[0], "delete") == 0);
    free(words);
    ibid_buffer_add_byte(&output, '\0');
    return output.data;
}

static void change_rows(struct simulation *simulation, const char *peer)
{
    const unsigned key = (unsigned)below(simulation, KEYS);

    free(run_table_command(below(simulation, 4) ? ibid_format("put\t%s\tbuoys\tid=%u\tdepth=%u", peer, key,
                                                              (unsigned)below(simulation, 99))
                                                : ibid_format("delete\t%s\tbuoys\tid=%u", peer, key)));
}

/* Times are few, so that many are equal. */
static void change_unversioned(struct simulation *simulation, const char *peer, int64_t time, bool may_delete)
{
    struct repo *repo = station_begin(peer);
    const char name[] = {(char)('a' + (may_delete ? below(simulation, KEYS) : KEYS)), '\0'};
    const struct ibid_span content = ibid_span("0123456789", 1 + below(simulation, 9));
    const struct edition held = unversioned_find(repo, ibid_span_of(name));
    const struct edition edition = may_delete && !below(simulation, 4)
                                       ? (struct edition){time, {"-"}, 0}
                                       : (struct edition){time, sha3_of(content), (int64_t)content.size};

    if (held.mtime < time)
        unversioned_write(repo, ibid_span_of(name), &edition, ibid_span(content.data, (size_t)edition.size));
    station_end(repo);
}

static void add_artifacts(struct simulation *simulation, const char *peer, unsigned event)
{
    struct repo *repo = station_begin(peer);

    for (uint64_t left = below(simulation, 30); left; left--)
        station_add(repo, ibid_span(&(uint64_t){below(simulation, UINT64_MAX)}, sizeof(uint64_t)));
    station_end(repo);
    ibid_buffer_printf(&simulation->log, "%s\n", sha1_of(ibid_span(&event, sizeof event)).hex);
    station_commit(peer, ibid_buffer_span(&simulation->log), 10 * event);
}

static bool sync_peers(struct simulation *simulation, size_t client, size_t server, bool is_final)
{
    const uint64_t ways = is_final ? 3 : 1 + below(simulation, 3);
    struct network network = {.random = &simulation->random,
                              .loss_percent = 20,
                              .repeat_percent = 20,
                              .abandon_percent = is_final ? 0 : 15,
                              .budget = 500 + below(simulation, 4000)};

    return station_sync((struct sync_options){.repository = simulation->peers[client],
                                              .pulls = ways & 1,
                                              .pushes = ways & 2,
                                              .with_unversioned = true},
                        simulation->peers[server], &network);
}

static void assert_converged(const struct simulation *simulation)
{
    char *rows = run_table_command(ibid_format("list\t%s\tbuoys", simulation->peers[0]));

    CU_ASSERT_PTR_NOT_NULL(strstr(rows, "777"));
    for (size_t peer = 1; peer < PEERS; peer++) {
        char *others = run_table_command(ibid_format("list\t%s\tbuoys", simulation->peers[peer]));
        CU_ASSERT_STRING_EQUAL(rows, others);
        free(others);
        for (size_t i = 0; i < IBID_COUNT_OF(contents); i++)
            CU_ASSERT(stations_agree(simulation->peers[0], simulation->peers[peer], contents[i]));
    }
    free(rows);
}

static void run_peers(uint64_t seed)
{
    struct simulation simulation = {.random = seed, .scratch = scratch_new()};

    for (size_t peer = 0; peer < PEERS; peer++) {
        simulation.peers[peer] = station_new(&simulation.scratch, (char[]){(char)('a' + peer), '\0'});
        free(run_table_command(
            ibid_format("create\t%s\tbuoys\tid:integer:key\tdepth:integer", simulation.peers[peer])));
    }
    /* These are never deleted, so that agreeing on nothing will not do. */
    free(run_table_command(ibid_format("put\t%s\tbuoys\tid=9\tdepth=777", simulation.peers[PEERS - 1])));
    change_unversioned(&simulation, simulation.peers[PEERS - 1], 1, false);
    for (unsigned event = 0; event < EVENTS; event++) {
        const size_t peer = below(&simulation, PEERS);
        const uint64_t kind = below(&simulation, 5);
        if (kind == 0)
            add_artifacts(&simulation, simulation.peers[peer], event);
        else if (kind == 1)
            change_unversioned(&simulation, simulation.peers[peer], 1 + event / 20, true);
        else if (kind == 2)
            change_rows(&simulation, simulation.peers[peer]);
        else
            sync_peers(&simulation, peer, (peer + 1 + below(&simulation, PEERS - 1)) % PEERS, false);
    }
    /* Along a chain and back, until no sync has made a cluster that others lack. */
    for (size_t pass = 0; pass < 3; pass++)
        for (size_t step = 0; step < 2 * (PEERS - 1); step++) {
            const size_t link = step < PEERS - 1 ? step : 2 * (PEERS - 1) - 1 - step;
            CU_ASSERT(sync_peers(&simulation, link, link + 1, true));
        }
    assert_converged(&simulation);
    ibid_buffer_free(&simulation.log);
    scratch_remove(&simulation.scratch);
}

TEST(five_peers_converge_on_artifacts_unversioned_files_and_rows)
{
    const struct seeds seeds = seeds_wanted(3);

    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        const unsigned failures = CU_get_number_of_failures();
        run_peers(seed);
        if (CU_get_number_of_failures() > failures)
            printf("the seed was %u\n", (unsigned)seed);
    }
}
