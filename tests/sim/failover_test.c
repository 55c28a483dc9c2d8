/* How a peer moves between its links, and what becomes of requests meanwhile. */
#include "link/link.h"
#include "pair.h"

#define SEMANTIC "mode: semantic, redial_max: 5s"

/* A slower second line, which the ship or the shore dials. */
static struct line *add_fallback(const struct pair *pair, bool shore_dials, const char *options)
{
    struct line *line =
        shore_dials ? line_new(pair->shore, pair->ship, options) : line_new(pair->ship, pair->shore, options);

    line->rate = 960;
    line->window = line->largest_piece = 256;
    return line;
}

static bool uses(const struct site *site, const struct site *other, const struct line *line)
{
    const struct session *session = site_peer(site, other)->session;
    const struct ibid_link *link = session ? connection_of(session)->link : NULL;

    return link && (link == line->terminals[DIALLER].link || link == line->terminals[LISTENER].link);
}

static bool is_on(const struct pair *pair, const struct line *line)
{
    return uses(pair->ship, pair->shore, line) && uses(pair->shore, pair->ship, line);
}

static void break_line(struct line *line, unsigned told)
{
    line->dead = true;
    line_cut(line, told);
}

static uint64_t misses(const struct pair *pair)
{
    return site_peer(pair->ship, pair->shore)->misses + site_peer(pair->shore, pair->ship)->misses;
}

TEST(a_fallback_is_silent_until_needed_and_references_go_there_and_back)
{
    for (unsigned variant = 0; variant < 8; variant++) {
        struct pair *pair = pair_new(variant, SEMANTIC, "");
        struct world *world = pair->world;
        const struct line *fallback = add_fallback(pair, variant & 1, SEMANTIC);

        pair_start(pair);
        pair_ask(pair, GET_TANKS);
        world_run(world, SECONDS(300));
        EXPECT(world, fallback->dials == 0);

        break_line(pair->line, variant >> 1);
        AWAIT(world, is_on(pair, fallback));
        EXPECT(world, call_came(pair_ask(pair, GET_TANKS), "same"));

        pair->line->dead = false;
        world_run(world, SECONDS(30));
        EXPECT(world, is_on(pair, fallback));
        world_run(world, DIAL_TIMEOUT + SECONDS(7));
        EXPECT(world, is_on(pair, pair->line) && call_came(pair_ask(pair, GET_TANKS), "same"));
        const uint64_t written = fallback->written[DIALLER];
        world_run(world, SECONDS(300));
        EXPECT(world, fallback->written[DIALLER] == written && misses(pair) == 0);
        world_end(world);
    }
}

static struct call *begin_write(struct site *from, const struct site *to, unsigned number)
{
    const char *body = arena_keep(&from->world->arena, ibid_format("{\"fill\": %u}", number));

    return call_begin(from, to,
                      (struct request){.method = "POST", .target = "/tanks", .body = ibid_span_of(body)});
}

TEST(a_planned_move_fails_no_write_in_either_direction)
{
    enum { WRITES = 120 };
    struct pair *pair = pair_new(0, SEMANTIC, "");
    struct world *world = pair->world;
    const struct line *fallback = add_fallback(pair, false, SEMANTIC);
    struct call *writes[WRITES];

    pair->line->dead = true;
    pair_start(pair);
    EXPECT(world, is_on(pair, fallback));
    pair->line->dead = false;
    pair->tanks->least_delay = SECONDS(3);
    for (unsigned i = 0; i < WRITES; i++) {
        writes[i] = i % 2 ? begin_write(pair->ship, pair->shore, i) : begin_write(pair->shore, pair->ship, i);
        world_run(world, MILLISECONDS(500));
    }
    for (unsigned i = 0; i < WRITES; i++)
        EXPECT(world, call_await(writes[i])->status == 200 && writes[i]->question->runs == 1);
    EXPECT(world, is_on(pair, pair->line) && misses(pair) == 0);
    world_end(world);
}

TEST(an_exchange_that_never_ends_does_not_prevent_a_move)
{
    struct pair *pair = pair_new(0, SEMANTIC, "");
    struct world *world = pair->world;

    add_fallback(pair, false, SEMANTIC);
    pair->line->dead = true;
    pair_start(pair);
    pair->line->dead = false;
    pair->tanks->least_delay = HOURS(10);
    const struct call *write = pair_ask(pair, POST_TANKS);

    EXPECT(world, write->fault == 502 && write->ended_at - write->began_at < SECONDS(60));
    AWAIT(world, is_on(pair, pair->line));
    world_end(world);
}

/* Returns how often the peer changed connection in an hour. */
static uint64_t flap(uint64_t up_for, unsigned told)
{
    struct pair *pair = pair_new(0, SEMANTIC, "");
    struct world *world = pair->world;

    add_fallback(pair, false, SEMANTIC);
    pair->line->dead = true;
    pair_start(pair);
    for (const uint64_t end = world_now(world) + HOURS(1); world_now(world) < end;) {
        pair->line->dead = false;
        world_run(world, up_for);
        break_line(pair->line, told);
        world_run(world, SECONDS(10));
    }
    const uint64_t moves = site_peer(pair->ship, pair->shore)->sessions - 1;
    world_end(world);
    return moves;
}

TEST(a_flapping_link_does_not_drag_the_peer_back_and_forth)
{
    CU_ASSERT(flap(SECONDS(25), TELL_BOTH) == 0);
    CU_ASSERT(flap(SECONDS(25), TELL_NEITHER) == 0);
    CU_ASSERT(flap(SECONDS(55), TELL_BOTH) == 2);
}

TEST(only_a_request_that_may_run_twice_is_sent_again_over_the_fallback)
{
    for (unsigned idempotent = 0; idempotent < 2; idempotent++) {
        struct pair *pair = pair_new(0, SEMANTIC, idempotent ? "idempotent: true" : "");
        struct world *world = pair->world;

        add_fallback(pair, false, SEMANTIC);
        pair_start(pair);
        pair->tanks->least_delay = SECONDS(2);
        struct call *read = pair_begin(pair, GET_TANKS);
        struct call *write = pair_begin(pair, POST_TANKS);
        world_run(world, SECONDS(1));
        break_line(pair->line, TELL_NEITHER);
        write->question->asked += idempotent;

        EXPECT(world, call_await(read)->status == 200 && read->question->runs == 2);
        EXPECT(world, call_await(write)->question->runs == 1 + idempotent);
        EXPECT(world, idempotent ? write->status == 200 : write->fault == 502);
        world_end(world);
    }
}

TEST(a_request_waits_for_a_link_only_as_long_as_it_may)
{
    struct pair *pair = pair_new(0, SEMANTIC, "wait_for_link: 20s");
    struct world *world = pair->world;

    site_start(pair->ship);
    const struct call *refused = pair_ask(pair, GET_TANKS);
    EXPECT(world, refused->fault == 503 && refused->ended_at - refused->began_at == SECONDS(20));

    struct call *held = pair_begin(pair, POST_TANKS);
    site_start(pair->shore);
    EXPECT(world, call_await(held)->status == 200);
    world_end(world);
}

TEST(a_dial_under_way_on_a_fallback_leaves_a_better_link_alone)
{
    for (uint64_t latency = MILLISECONDS(100); latency < SECONDS(3); latency += latency / 2) {
        struct pair *pair = pair_new(latency, SEMANTIC, "");
        struct world *world = pair->world;
        struct line *fallback = add_fallback(pair, true, SEMANTIC);

        fallback->latency = latency;
        site_start(pair->shore);
        world_run(world, SECONDS(2) + latency);
        site_start(pair->ship);
        world_run(world, SECONDS(25));

        EXPECT(world, fallback->dials > 0 && is_on(pair, pair->line));
        EXPECT(world, site_peer(pair->ship, pair->shore)->sessions == 1);
        world_end(world);
    }
}

TEST(a_peer_that_has_restarted_is_accepted_on_a_fallback_within_seconds)
{
    struct pair *pair = pair_new(0, SEMANTIC, "");
    struct world *world = pair->world;
    const struct line *fallback = add_fallback(pair, false, SEMANTIC);

    pair_start(pair);
    break_line(pair->line, TELL_NEITHER);
    site_crash(pair->ship);
    site_start(pair->ship);
    world_run(world, SECONDS(7));

    EXPECT(world, is_on(pair, fallback));
    world_end(world);
}

/* Each lists its own dial first, so the two lines are equally good. */
TEST(nodes_that_dial_each_other_settle_on_one_connection)
{
    for (unsigned seed = 0; seed < 40; seed++) {
        const char *options = seed % 2 ? "security: plain" : "security: tls";
        struct pair *pair = pair_new(seed, options, "");
        struct world *world = pair->world;
        struct ibid_buffer waiting = pair->shore->links;

        pair->shore->links = (struct ibid_buffer){0};
        struct line *back = line_new(pair->shore, pair->ship, options);
        ibid_buffer_add(&pair->shore->links, ibid_buffer_span(&waiting));
        ibid_buffer_free(&waiting);
        back->latency = world_between(world, MILLISECONDS(20), MILLISECONDS(100));
        pair_start(pair);
        world_run(world, SECONDS(2));
        const unsigned dials = pair->line->dials + back->dials;
        world_run(world, SECONDS(100));

        EXPECT(world, is_on(pair, pair->line) || is_on(pair, back));
        EXPECT(world, pair->line->dials + back->dials == dials && dials <= 4);
        world_end(world);
    }
}

/* The oracle sees to it that no write runs twice and that no 503 is untrue. */
TEST(no_write_runs_twice_while_three_lines_come_and_go)
{
    for (unsigned seed = 0; seed < 6; seed++) {
        const char *options = seed % 2 ? SEMANTIC ", failback_after: 1s, dead_after: 5s, security: plain"
                                       : SEMANTIC ", failback_after: 1s, dead_after: 5s";
        struct pair *pair = pair_new(seed, options, "wait_for_link: 3s");
        struct world *world = pair->world;
        struct line *lines[] = {pair->line, add_fallback(pair, true, options),
                                add_fallback(pair, false, options)};

        pair->tanks->extra_delay = SECONDS(1);
        pair_start(pair);
        for (unsigned i = 0; i < 150; i++) {
            struct line *line = PICK(world, lines);
            begin_write(pair->ship, pair->shore, 2 * i);
            begin_write(pair->shore, pair->ship, 2 * i + 1);
            line->dead = world_chance(world, 25);
            if (line->dead)
                line_cut(line, (unsigned)world_between(world, TELL_NEITHER, TELL_BOTH));
            world_run(world, world_between(world, 0, SECONDS(4)));
        }
        pair->line->dead = false;
        world_run(world, SECONDS(200));
        EXPECT(world, is_on(pair, pair->line) && pair_ask(pair, GET_TANKS)->status == 200);
        world_end(world);
    }
}
