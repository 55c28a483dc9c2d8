/* What is too large or too slow to cross whole, and who goes first on a busy line. */
#include "link/link.h"
#include "pair.h"

#define MEGABYTES(count) ((count)*1000000U)

static void add_download(struct world *world, const char *path, enum format format, unsigned size)
{
    resource_add(world, (struct resource){.path = path, .format = format, .rows = size / BINARY_ROW_SIZE});
}

TEST(a_stalled_reader_stalls_only_itself_and_is_sent_no_more_than_its_window)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    add_download(world, "/firmware", FORMAT_BINARY, MEGABYTES(5));
    struct call *download = pair_begin(pair, (struct request){.target = "/firmware", .stall = SECONDS(60)});
    world_run(world, SECONDS(30));

    EXPECT(world, pair->line->written[LISTENER] > 200000 && pair->line->written[LISTENER] < 300000);
    EXPECT(world, pair_ask(pair, GET_TANKS)->status == 200 && !download->ended);
    EXPECT(world, call_await(download)->status == 200 && call_says(download, "why=stream"));
    EXPECT(world, pair->line->written[LISTENER] < MEGABYTES(5) * 1.02);
    world_end(world);
}

TEST(a_window_grows_to_fill_a_long_fat_line)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    pair->line->latency = MILLISECONDS(300);
    pair->line->rate = MEGABYTES(2);
    pair->line->window = pair->line->largest_piece = 65536;
    add_download(world, "/firmware", FORMAT_BINARY, MEGABYTES(20));
    const struct call *download = pair_ask(pair, (struct request){.target = "/firmware"});

    EXPECT(world, download->status == 200 && download->ended_at - download->began_at < SECONDS(14));
    world_end(world);
}

TEST(a_stream_of_text_is_compressed)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    struct ibid_buffer body = {0};

    resource_write(
        resource_add(world,
                     (struct resource){.path = "/log", .format = FORMAT_TEXT, .rows = 5000, .dawdling = 100}),
        0, &body);
    const struct call *log = pair_ask(pair, (struct request){.target = "/log"});

    EXPECT(world, call_says(log, "why=stream") && pair->line->written[LISTENER] < body.size / 2);
    ibid_buffer_free(&body);
    world_end(world);
}

TEST(a_client_that_gives_up_stops_the_stream)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    add_download(world, "/firmware", FORMAT_BINARY, MEGABYTES(5));
    pair_ask(pair, (struct request){.target = "/firmware", .patience = SECONDS(2)});
    world_run(world, SECONDS(1));
    const uint64_t written = pair->line->written[LISTENER];
    world_run(world, SECONDS(30));

    EXPECT(world, written < 300000 && pair->line->written[LISTENER] == written);
    EXPECT(world, node_is_drained(pair->shore->node));
    world_end(world);
}

TEST(a_cancelled_stream_adds_nothing_to_what_later_polls_cost)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;

    add_download(world, "/firmware", FORMAT_BINARY, MEGABYTES(5));
    pair_ask(pair, (struct request){.target = "/firmware", .patience = SECONDS(2)});
    world_run(world, SECONDS(5));
    pair->tally = (struct tally){0};
    for (int i = 0; i < 10; i++) {
        call_await(call_begin(pair->shore, pair->ship, GET_TANKS));
        world_run(world, SECONDS(40));
    }

    EXPECT(world, pair->tally.frames[OP_RTT_PONG] == pair->tally.frames[OP_RTT_PING]);
    world_end(world);
}

TEST(a_slow_upload_is_streamed_and_runs_once)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    struct request slow = POST_TANKS;

    slow.dawdle = SECONDS(10);
    const struct call *call = pair_ask(pair, slow);

    EXPECT(world,
           call->status == 200 && call->question->runs == 1 && pair->tally.frames[OP_STREAM_REQUEST] == 1);
    world_end(world);
}

TEST(strict_refuses_a_message_that_does_not_end_and_the_link_carries_on)
{
    struct pair *pair = pair_on_wire("strict");
    struct world *world = pair->world;
    struct request endless = POST_TANKS;

    endless.dawdle = SECONDS(600);
    const struct call *call = pair_ask(pair, endless);

    EXPECT(world, call->fault == 408 && call->question->runs == 0);
    EXPECT(world, pair_ask(pair, GET_TANKS)->status == 200);
    world_end(world);
}

TEST(many_large_replies_for_a_slow_line_become_streams_rather_than_fill_memory)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    static const char *const targets[] = {"/a", "/b", "/c", "/d", "/e", "/f"};

    pair->line->rate = MEGABYTES(1);
    pair->line->window = pair->line->largest_piece = 65536;
    for (size_t i = 0; i < IBID_COUNT_OF(targets); i++) {
        add_download(world, targets[i], FORMAT_BINARY, MEGABYTES(4));
        pair_begin(pair, (struct request){.target = targets[i]});
    }
    AWAIT(world, world->open_calls == 0);

    EXPECT(world, world->replies == 6 && pair->tally.frames[OP_STREAM_REPLY] == 2);
    world_end(world);
}

TEST(what_was_gathered_counts_as_held_until_its_stream_has_sent_it)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    const struct session *session = site_peer(pair->ship, pair->shore)->session;
    struct ibid_buffer upload = {0};

    resource_write(&(struct resource){.format = FORMAT_BINARY, .rows = MEGABYTES(2) / BINARY_ROW_SIZE}, 0,
                   &upload);
    struct call *call = pair_begin(pair, (struct request){.method = "PUT",
                                                          .target = "/tanks",
                                                          .body = ibid_buffer_span(&upload),
                                                          .dawdle = SECONDS(60)});
    world_run(world, SECONDS(3));
    EXPECT(world, pair->tally.frames[OP_STREAM_REQUEST] == 1 && session->exchanges->held >= MEGABYTES(1));
    world_run(world, SECONDS(30));

    EXPECT(world, session->exchanges->held == 0 && call_await(call)->status == 200);
    ibid_buffer_free(&upload);
    world_end(world);
}

TEST(large_replies_that_wait_for_the_line_do_not_make_a_poll_a_stream)
{
    struct pair *pair = pair_on_wire("compact");
    struct world *world = pair->world;
    static const char *const targets[] = {"/a", "/b", "/c", "/d"};

    pair->line->rate = MEGABYTES(1);
    pair->line->window = pair->line->largest_piece = 65536;
    add_download(world, "/chart", FORMAT_BINARY, 50000);
    pair_ask(pair, (struct request){.target = "/chart"});
    for (size_t i = 0; i < IBID_COUNT_OF(targets); i++) {
        add_download(world, targets[i], FORMAT_BINARY, MOST_IF_SEMANTIC - 1000);
        pair_begin(pair, (struct request){.target = targets[i]});
    }
    world_run(world, SECONDS(1));

    EXPECT(world, call_came(pair_ask(pair, (struct request){.target = "/chart"}), "same"));
    AWAIT(world, world->open_calls == 0);
    world_end(world);
}

/* How long 100 KB takes from the shore, while the shore uploads 500 KB the same way at normal priority. */
static uint64_t time_beside_an_upload(const char *priority)
{
    struct world *world = world_new(0);
    struct site *ship = site_new(world, "ship");
    struct site *shore = site_new(world, "shore");
    struct ibid_buffer upload = {0};

    line_new(ship, shore, "mode: fast");
    site_route(ship, shore, shore, priority);
    site_route(shore, ship, ship, "");
    add_download(world, "/chart", FORMAT_BINARY, 100000);
    resource_write(&(struct resource){.format = FORMAT_BINARY, .rows = 500000 / BINARY_ROW_SIZE}, 0, &upload);
    site_start(shore);
    site_start(ship);
    AWAIT(world, sites_are_linked(ship, shore));
    call_begin(shore, ship,
               (struct request){.method = "PUT", .target = "/chart", .body = ibid_buffer_span(&upload)});
    const struct call *chart = call_await(call_begin(ship, shore, (struct request){.target = "/chart"}));
    const uint64_t took = chart->ended_at - chart->began_at;

    EXPECT(world, chart->status == 200);
    AWAIT(world, world->open_calls == 0);
    ibid_buffer_free(&upload);
    world_end(world);
    return took;
}

TEST(the_askers_priority_decides_its_replys_share_of_the_line)
{
    const uint64_t shared = time_beside_an_upload("priority: normal");

    CU_ASSERT(time_beside_an_upload("priority: high") < MILLISECONDS(1300));
    CU_ASSERT(shared > MILLISECONDS(1800) && shared < MILLISECONDS(2500));
    CU_ASSERT(time_beside_an_upload("priority: bulk") > SECONDS(5));
}
