/* How a link shares its line, chooses its mode, and lives and dies. */
#include "link/link.h"
#include "pair.h"

/* 9600 baud, with ten bits to a byte. */
static void slow_down(struct line *line)
{
    line->rate = 960;
    line->window = line->largest_piece = 256;
}

TEST(a_same_passes_a_200_kb_reply_at_9600_baud)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    resource_add(world, (struct resource){
                            .path = "/photo", .format = FORMAT_BINARY, .rows = 200000 / BINARY_ROW_SIZE});
    slow_down(pair->line);
    pair_ask(pair, GET_TANKS);
    struct call *photo = pair_begin(pair, (struct request){.target = "/photo"});
    world_run(world, SECONDS(20));
    const struct call *poll = pair_ask(pair, GET_TANKS);

    EXPECT(world, call_came(poll, "same") && poll->ended_at - poll->began_at < SECONDS(1));
    EXPECT(world, call_await(photo)->status == 200 && photo->ended_at - photo->began_at > SECONDS(200));
    world_end(world);
}

TEST(a_request_whose_client_gave_up_before_it_was_sent_never_runs)
{
    struct pair *pair = pair_on_wire("strict");
    struct world *world = pair->world;
    struct request impatient = POST_TANKS;
    struct ibid_buffer upload = {0};

    slow_down(pair->line);
    resource_write(&(struct resource){.format = FORMAT_BINARY, .rows = 1000}, 0, &upload);
    struct call *ahead = pair_begin(
        pair, (struct request){.method = "PUT", .target = "/tanks", .body = ibid_buffer_span(&upload)});
    impatient.patience = SECONDS(1);
    const struct call *behind = pair_ask(pair, impatient);

    EXPECT(world, behind->fault == IBID_CANCELLED && call_await(ahead)->status == 200);
    world_run(world, SECONDS(60));
    EXPECT(world, behind->question->runs == 0);
    ibid_buffer_free(&upload);
    world_end(world);
}

/* Polls until the ship's mode is as wanted, and returns when the first request in that mode was made. */
static uint64_t poll_until(const struct pair *pair, bool fast)
{
    for (const uint64_t limit = world_now(pair->world) + SECONDS(300); world_now(pair->world) < limit;) {
        const struct call *call = pair_ask(pair, GET_TANKS);
        if (call_says(call, "why=fast") == fast)
            return call->began_at;
        world_run(pair->world, MILLISECONDS(100));
    }
    CU_FAIL("the mode did not change");
    return 0;
}

TEST(auto_mode_enters_holds_down_and_leaves)
{
    struct pair *pair = pair_new(0, "mode: auto, security: plain", "");
    struct world *world = pair->world;

    pair_start(pair);
    EXPECT(world, call_says(pair_ask(pair, GET_TANKS), "why=fast"));
    pair->line->latency = MILLISECONDS(200);
    const uint64_t entered_at = poll_until(pair, false);
    pair->line->latency = MILLISECONDS(5);
    const uint64_t held_for = poll_until(pair, true) - entered_at;

    EXPECT(world, held_for > SECONDS(29) && held_for < SECONDS(35));
    EXPECT(world, pair->tally.frames[OP_RTT_PING] > 10 && pair->tally.closest_pings >= SECONDS(2));
    world_end(world);
}

TEST(auto_mode_enters_though_the_link_is_never_quiet)
{
    struct pair *pair = pair_new(0, "mode: auto, security: plain", "");
    struct world *world = pair->world;
    const struct call *call = NULL;

    resource_add(world, (struct resource){.path = "/chart", .rows = 200});
    pair->line->window = 1 << 20;
    pair_start(pair);
    pair->line->latency = MILLISECONDS(300);
    for (unsigned poll = 0; poll < 400; poll++) {
        const char *target = arena_keep(&world->arena, ibid_format("/chart?client=%u", poll % 8));
        call = pair_begin(pair, (struct request){.target = target});
        world_run(world, MILLISECONDS(150));
    }
    AWAIT(world, call->ended);
    EXPECT(world, call_came(call, "same"));
    world_end(world);
}

TEST_ON_BOTH_WIRES(a_transfer_that_takes_minutes_behind_a_deep_buffer_is_not_given_up)
{
    struct ibid_buffer upload = {0};

    pair->line->rate = 960;
    pair->line->window = 1 << 20;
    pair->line->largest_piece = 256;
    resource_write(&(struct resource){.format = FORMAT_BINARY, .rows = 25000}, 0, &upload);
    const struct call *call = pair_ask(
        pair, (struct request){.method = "PUT", .target = "/tanks", .body = ibid_buffer_span(&upload)});

    EXPECT(world, call->status == 200 && call->ended_at - call->began_at > SECONDS(200));
    ibid_buffer_free(&upload);
}

TEST(an_idle_day_costs_under_200_kb_with_tls)
{
    struct pair *pair = pair_new(0, "security: tls", "");
    struct world *world = pair->world;

    pair_start(pair);
    world_run(world, HOURS(24));
    EXPECT(world, pair->line->written[DIALLER] + pair->line->written[LISTENER] < 200000);
    EXPECT(world, pair->line->dials == 1 && sites_are_linked(pair->ship, pair->shore));
    world_end(world);
}

/* Runs until the next dial, and returns how long that took. */
static uint64_t await_dial(const struct pair *pair)
{
    const uint64_t start = world_now(pair->world);
    const unsigned dials = pair->line->dials;

    AWAIT(pair->world, pair->line->dials > dials);
    return world_now(pair->world) - start;
}

TEST(a_silent_link_is_given_up_and_redialled_with_backoff_for_ever)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    pair->line->dead = true;
    line_cut(pair->line, TELL_NEITHER);
    const struct call *lost = pair_ask(pair, POST_TANKS);
    EXPECT(world, lost->fault == 502 && lost->ended_at - lost->began_at <= SECONDS(45));
    EXPECT(world, pair_ask(pair, GET_TANKS)->fault == 503);

    await_dial(pair);
    EXPECT(world, await_dial(pair) < DIAL_TIMEOUT + SECONDS(1));
    world_run(world, SECONDS(600));
    await_dial(pair);
    for (unsigned dial = 0; dial < 100; dial++) {
        const uint64_t pause = await_dial(pair) - DIAL_TIMEOUT;
        EXPECT(world, pause >= SECONDS(30) && pause <= SECONDS(60));
    }
    pair->line->dead = false;
    pair_start(pair);
    EXPECT(world, pair_ask(pair, GET_TANKS)->status == 200);
    world_end(world);
}

TEST(a_reload_that_lowers_redial_max_ends_a_longer_pause)
{
    struct pair *pair = pair_new(1, "redial_max: 1h", "");
    struct world *world = pair->world;
    const struct ibid_buffer *links = &pair->ship->links;

    pair->line->dead = true;
    site_start(pair->ship);
    world_run(world, SECONDS(36000));
    await_dial(pair);
    world_run(world, DIAL_TIMEOUT + SECONDS(1));
    ((char *)memmem(links->data, links->size, ": 1h", 4))[3] = 's';

    site_reload(pair->ship);

    EXPECT(world, await_dial(pair) <= SECONDS(1));
    world_end(world);
}

TEST_ON_BOTH_WIRES(a_newer_connection_fences_the_old)
{
    line_cut(pair->line, TELL_DIALLER);
    const struct call *stranded = call_await(call_begin(pair->shore, pair->ship, POST_TANKS));

    EXPECT(world, stranded->fault == 502 && stranded->ended_at - stranded->began_at < SECONDS(2));
    EXPECT(world, call_await(call_begin(pair->shore, pair->ship, GET_TANKS))->status == 200);
    EXPECT(world, pair->line->dials == 2);
}
