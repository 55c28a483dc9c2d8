/* How routes spread and are withdrawn, and that waves end. */
#include "call.h"
#include "line.h"
#include "mesh_routes.h"
#include "plugins/mesh/rpc.h"
#include "resource.h"

#include <stdlib.h>

#define LINK "mode: fast, security: plain, redial_max: 2s"
#define NOTIFICATION "POST /?"

enum { SITES = 100, HALF = SITES / 2, MAX_EDGES = 2 * SITES, MAX_WAVES = 256, ADVERTISERS_APART = 11 };

struct edge {
    unsigned ends[SIDES];
    struct line *line;
    uint64_t waves[SIDES][MAX_WAVES];
    size_t wave_counts[SIDES];
};

struct grid {
    struct world *world;
    struct site *sites[SITES];
    unsigned site_count;
    struct edge edges[MAX_EDGES];
    unsigned edge_count;
};

static void note_waves(void *context, enum side writer, struct ibid_span bytes)
{
    struct edge *edge = context;
    const char *end = bytes.data + bytes.size;

    for (const char *at = bytes.data;
         (at = memmem(at, (size_t)(end - at), NOTIFICATION, strlen(NOTIFICATION)));) {
        at += strlen(NOTIFICATION);
        const uint64_t id = strtoull(at, NULL, 10);
        for (size_t i = 0; i < edge->wave_counts[writer]; i++)
            CU_ASSERT(edge->waves[writer][i] != id);
        CU_ASSERT_FATAL(edge->wave_counts[writer] < MAX_WAVES);
        edge->waves[writer][edge->wave_counts[writer]++] = id;
    }
}

static struct edge *join(struct grid *grid, unsigned one, unsigned other, const char *options)
{
    struct edge *edge = &grid->edges[grid->edge_count++];

    *edge =
        (struct edge){.ends = {one, other}, .line = line_new(grid->sites[one], grid->sites[other], options)};
    edge->line->latency = world_between(grid->world, MILLISECONDS(5), MILLISECONDS(200));
    edge->line->tap = note_waves;
    edge->line->tap_context = edge;
    return edge;
}

static struct grid *grid_new(unsigned site_count)
{
    struct world *world = world_new(0);
    struct grid *grid = arena_alloc(&world->arena, sizeof *grid);

    grid->world = world;
    grid->site_count = site_count;
    resource_add(world, (struct resource){.path = "/tanks", .rows = 3});
    for (unsigned i = 0; i < site_count; i++)
        grid->sites[i] = site_new(world, arena_keep(&world->arena, ibid_format("n%02u", i)));
    return grid;
}

static bool advertises(unsigned site)
{
    return site % ADVERTISERS_APART == 0;
}

/* Every site relays for all its neighbours. */
static void grid_start(struct grid *grid)
{
    for (unsigned i = 0; i < grid->site_count; i++) {
        struct site *site = grid->sites[i];
        ibid_buffer_printf(&site->settings, "mesh: {advertise: [%s], accept: '*'}\n",
                           advertises(i) ? site->name : "");
        ibid_buffer_printf(&site->pipelines, "- {via: mesh, handlers: raw, match: {from: [local");
        for (const struct edge *edge = grid->edges; edge < grid->edges + grid->edge_count; edge++)
            if (edge->ends[0] == i || edge->ends[1] == i)
                ibid_buffer_printf(&site->pipelines, ", %s",
                                   grid->sites[edge->ends[edge->ends[0] == i]]->name);
        ibid_buffer_printf(&site->pipelines, "]}}\n");
        site_start(site);
    }
}

static size_t count_notifications(const struct grid *grid)
{
    size_t count = 0;

    for (unsigned i = 0; i < grid->edge_count; i++)
        count += grid->edges[i].wave_counts[DIALLER] + grid->edges[i].wave_counts[LISTENER];
    return count;
}

/* Returns how many notifications it took until none had been sent for a while. */
static size_t settle(const struct grid *grid, uint64_t at_least)
{
    const size_t before = count_notifications(grid);
    size_t count;

    world_run(grid->world, at_least);
    do {
        count = count_notifications(grid);
        world_run(grid->world, SECONDS(3));
    } while (count_notifications(grid) != count);
    return count - before;
}

/* Sets each site's distance from `host` over the lines that work, or SITES if there is no way. */
static void measure(const struct grid *grid, unsigned host, unsigned distances[SITES])
{
    for (unsigned i = 0; i < SITES; i++)
        distances[i] = i == host ? 0 : SITES;
    for (unsigned round = 0; round < IBID_MAX_HOPS; round++)
        for (const struct edge *edge = grid->edges; edge < grid->edges + grid->edge_count; edge++)
            for (unsigned side = 0; side < SIDES && !edge->line->dead; side++)
                if (distances[edge->ends[side]] == round && distances[edge->ends[!side]] > round)
                    distances[edge->ends[!side]] = round + 1;
}

static const char *best_neighbour(const struct grid *grid, unsigned site, const unsigned distances[SITES])
{
    unsigned best = SITES;

    for (const struct edge *edge = grid->edges; edge < grid->edges + grid->edge_count; edge++)
        for (unsigned side = 0; side < SIDES && !edge->line->dead; side++)
            if (edge->ends[side] == site && distances[edge->ends[!side]] < distances[site] &&
                edge->ends[!side] < best)
                best = edge->ends[!side];
    return grid->sites[best]->name;
}

static void expect_right_routes(const struct grid *grid)
{
    struct shown_routes routes[SITES] = {0};
    unsigned distances[SITES];

    for (unsigned i = 0; i < grid->site_count; i++)
        routes[i] = routes_of(grid->sites[i]);
    for (unsigned host = 0; host < grid->site_count; host += ADVERTISERS_APART) {
        measure(grid, host, distances);
        for (unsigned i = 0; i < grid->site_count; i++) {
            const struct shown_route *route = route_to(routes[i], grid->sites[host]->name);
            if (i == host || distances[i] == SITES)
                EXPECT(grid->world, !route);
            else
                EXPECT(grid->world, route && route->hops == distances[i] &&
                                        strcmp(route->neighbour, best_neighbour(grid, i, distances)) == 0);
        }
    }
}

static void set_dead(struct edge *edge, bool dead)
{
    edge->line->dead = dead;
    if (dead)
        line_cut(edge->line, TELL_BOTH);
}

static struct call *ask(const struct grid *grid, unsigned from, unsigned to)
{
    return call_await(call_begin(grid->sites[from], grid->sites[to], (struct request){.target = "/tanks"}));
}

/* Two rings with chords and two bridges between them, and one last site on a spur. */
TEST(on_100_nodes_waves_end_and_routes_are_right_after_a_partition_heals)
{
    enum { SPUR = SITES - 1, CHORD = 8 };
    struct grid *grid = grid_new(SITES);
    struct world *world = grid->world;

    for (unsigned i = 0; i < SPUR; i++) {
        const unsigned first = i < HALF ? 0 : HALF;
        const unsigned size = i < HALF ? HALF : SPUR - HALF;
        join(grid, i, first + (i + 1 - first) % size, LINK);
        if (i % 3 == 0)
            join(grid, i, first + (i + CHORD - first) % size, LINK);
    }
    struct edge *bridges[] = {join(grid, 1, HALF + 1, LINK), join(grid, HALF / 2, HALF + HALF / 2, LINK)};
    struct edge *spur = join(grid, SPUR, HALF + 10, LINK);
    set_dead(spur, true);
    grid_start(grid);
    settle(grid, SECONDS(2));
    expect_right_routes(grid);

    set_dead(spur, false);
    const size_t notifications = settle(grid, DIAL_TIMEOUT);
    EXPECT(world, notifications >= SPUR - 1 && notifications <= 2 * (size_t)grid->edge_count);
    expect_right_routes(grid);

    for (unsigned heal = 0; heal < 2; heal++) {
        set_dead(bridges[0], !heal);
        set_dead(bridges[1], !heal);
        settle(grid, heal ? DIAL_TIMEOUT + SECONDS(2) : 0);
        expect_right_routes(grid);
        EXPECT(world, heal ? ask(grid, 0, SPUR)->status == 200 : ask(grid, 0, SPUR)->fault == 503);
    }
    EXPECT(world, ask(grid, 0, 1)->fault == 404);
    world_end(world);
}

TEST(a_route_reaches_as_far_as_a_request_can)
{
    struct grid *grid = grid_new(IBID_MAX_HOPS + 2);

    for (unsigned i = 1; i < grid->site_count; i++)
        join(grid, i, i - 1, LINK);
    grid_start(grid);
    settle(grid, SECONDS(2));

    expect_right_routes(grid);
    EXPECT(grid->world,
           ask(grid, IBID_MAX_HOPS, 0)->status == 200 && ask(grid, IBID_MAX_HOPS + 1, 0)->fault == 404);
    world_end(grid->world);
}

TEST(an_origin_that_takes_any_host_does_not_make_a_relay)
{
    struct grid *grid = grid_new(3);

    join(grid, 0, 1, LINK);
    join(grid, 1, 2, LINK);
    ibid_buffer_printf(&grid->sites[1]->pipelines, "- {origin: 'sim://n01', match: {path: /status}}\n");
    for (unsigned i = 0; i < grid->site_count; i++) {
        struct site *site = grid->sites[i];
        ibid_buffer_printf(&site->settings, "mesh: {advertise: [%s], accept: '*'}\n", site->name);
        ibid_buffer_printf(&site->pipelines, "- {via: mesh}\n");
        site_start(site);
    }
    settle(grid, SECONDS(2));

    const struct shown_routes routes = routes_of(grid->sites[2]);
    EXPECT(grid->world, ask(grid, 1, 0)->status == 200);
    EXPECT(grid->world, route_to(routes, "n01") && !route_to(routes, "n00"));
    world_end(grid->world);
}

static void ignore_reply(void *context, unsigned status, struct ibid_span body)
{
    (void)context;
    (void)status;
    (void)body;
}

TEST(a_burst_of_waves_is_one_reading_and_a_seen_wave_is_none)
{
    static const char *const burst[] = {"/?7", "/?8", "/?9"};
    struct grid *grid = grid_new(3);
    struct world *world = grid->world;

    join(grid, 0, 1, "mode: semantic");
    join(grid, 1, 2, "mode: semantic");
    grid_start(grid);
    world_run(world, SECONDS(10));
    const struct peer *bystander = site_peer(grid->sites[1], grid->sites[2]);
    const uint64_t sames = bystander->verdicts[VERDICT_SAME];

    for (unsigned time = 0; time < 2; time++) {
        for (size_t i = 0; i < IBID_COUNT_OF(burst); i++)
            rpc_ask(grid->sites[0]->node, grid->sites[1]->name, "POST", burst[i], ignore_reply, NULL);
        world_run(world, SECONDS(10));
        EXPECT(world, bystander->verdicts[VERDICT_SAME] == sames + 1);
    }
    world_end(world);
}
