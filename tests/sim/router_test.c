/* How identical reads wait for each other, and how requests pass through a hub. */
#include "pair.h"

TEST_ON_BOTH_WIRES(identical_reads_share_one_run)
{
    struct call *first = pair_begin(pair, GET_TANKS);
    struct call *second = pair_begin(pair, GET_TANKS);

    EXPECT(world, call_await(first)->status == 200 && call_await(second)->status == 200);
    EXPECT(world, first->question->runs == 1);
}

TEST_ON_BOTH_WIRES(a_waiter_that_waits_too_long_goes_by_itself)
{
    pair->tanks->least_delay = SECONDS(200);
    struct call *leader = pair_begin(pair, GET_TANKS);
    world_run(world, MILLISECONDS(500));
    pair->tanks->least_delay = 0;
    const struct call *waiter = pair_ask(pair, GET_TANKS);

    EXPECT(world, waiter->status == 200 && waiter->ended_at - leader->began_at > SECONDS(1) &&
                      waiter->ended_at - leader->began_at < SECONDS(2));
    EXPECT(world, !leader->ended && call_await(leader)->status == 200);
    EXPECT(world, leader->question->runs == 2);
}

TEST(a_long_round_trip_is_not_taken_for_a_long_poll)
{
    struct pair *pair = pair_new(0, "", "");

    pair->line->latency = SECONDS(3);
    pair_start(pair);
    struct call *first = pair_begin(pair, GET_TANKS);
    world_run(pair->world, SECONDS(2));

    EXPECT(pair->world, pair_ask(pair, GET_TANKS)->status == 200 && first->question->runs == 1);
    world_end(pair->world);
}

/* The waiter first gives up, and then goes by itself. */
TEST(a_shared_read_is_cancelled_when_its_last_client_leaves)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    const uint64_t patiences[] = {SECONDS(2), HOURS(1)};
    struct site *site = pair->shore;

    for (size_t i = 0; i < IBID_COUNT_OF(patiences); i++) {
        pair->tanks->least_delay = HOURS(10);
        call_begin(site, site, (struct request){.target = "/tanks", .patience = SECONDS(1)});
        pair->tanks->least_delay = 0;
        call_await(call_begin(site, site, (struct request){.target = "/tanks", .patience = patiences[i]}));
        EXPECT(world, node_is_drained(site->node));
    }
    world_end(world);
}

TEST(probes_go_one_at_a_time_from_a_bounded_queue)
{
    enum { ADMITTED = 17, PROBES = 25 };
    struct pair *pair = pair_new(0, "mode: semantic", "probe: true");
    struct world *world = pair->world;
    struct call *probes[PROBES];

    pair_start(pair);
    pair->tanks->least_delay = MILLISECONDS(300);
    for (unsigned i = 0; i < PROBES; i++)
        probes[i] = pair_begin(pair, GET_TANKS);
    for (unsigned i = 0; i < ADMITTED; i++)
        EXPECT(world, call_await(probes[i])->status == 200 && probes[i]->question->runs == i + 1);
    for (unsigned i = ADMITTED; i < PROBES; i++)
        EXPECT(world, probes[i]->fault == 503 && probes[i]->ended_at == probes[i]->began_at);
    world_end(world);
}

TEST(each_hop_through_a_hub_has_its_own_mode)
{
    struct pair *pair = pair_new(0, "mode: semantic", "");
    struct world *world = pair->world;
    struct site *office = site_new(world, "office");

    line_new(office, pair->shore, "mode: fast");
    site_route(pair->ship, office, pair->shore, "");
    ibid_buffer_printf(&pair->shore->pipelines, "- {match: {host: office, from: ship}, via: office}\n");
    site_start(office);
    pair_start(pair);
    AWAIT(world, sites_are_linked(office, pair->shore));

    EXPECT(world, call_came(call_await(call_begin(pair->ship, office, GET_TANKS)), "full"));
    EXPECT(world, call_came(call_await(call_begin(pair->ship, office, GET_TANKS)), "same"));
    EXPECT(world, site_peer(office, pair->shore)->verdicts[VERDICT_FULL] == 2);
    world_end(world);
}
