/* The sizes of a mesh's tables, at their values and past them. */
#include "call.h"
#include "line.h"
#include "mesh_routes.h"
#include "plugins/mesh/rpc.h"

enum { MIB = 1 << 20 };

/* Answers the hub in place of a site's own mesh service. */
struct stand_in {
    struct site *site;
    struct key_service real;
    struct ibid_service plugin;
    struct ibid_buffer table;
    unsigned waves; /* that it has been sent */
    unsigned wave_status;
};

/* A hub that relays for a ship, and two neighbours of the hub's whose tables the scenario writes. */
struct star {
    struct world *world;
    struct site *hub, *ship;
    struct stand_in arms[2];
    struct line *lines[2];
    unsigned last_wave;
    unsigned status; /* of the hub's last answer to a call */
    struct ibid_buffer answer;
};

static unsigned serve(void *context, const char *peer, const struct ibid_head *request,
                      struct ibid_buffer *body)
{
    struct stand_in *stand_in = context;

    (void)peer;
    if (ibid_span_is(request->method, "POST")) {
        stand_in->waves++;
        return stand_in->wave_status;
    }
    ibid_buffer_add(body, ibid_buffer_span(&stand_in->table));
    return 200;
}

static void answer(void *service, struct ibid_port *asker, const char *peer)
{
    rpc_answer(((struct stand_in *)service)->site->node, asker, peer, serve, service);
}

static struct key_service *mesh_service_of(const struct site *site)
{
    struct key_service *service = site->node->key_services.items;

    while (strcmp(service->plugin->name, MESH_SERVICE) != 0)
        service++;
    return service;
}

static void stand_in_begin(struct stand_in *stand_in, struct site *site)
{
    struct key_service *service = mesh_service_of(site);

    *stand_in = (struct stand_in){.site = site,
                                  .real = *service,
                                  .plugin = {.name = MESH_SERVICE, .answer = answer},
                                  .wave_status = 202};
    service->plugin = &stand_in->plugin;
    service->state = stand_in;
}

static void stand_in_end(struct stand_in *stand_in)
{
    *mesh_service_of(stand_in->site) = stand_in->real;
    ibid_buffer_free(&stand_in->table);
}

static struct line *attach(struct site *site, struct site *hub, const char *mesh)
{
    struct line *line = line_new(site, hub, "mode: fast, security: plain");

    line->rate = 100 * MIB;
    line->window = line->largest_piece = 65536;
    ibid_buffer_printf(&site->settings, "mesh: {%s}\n", mesh);
    site_start(site);
    return line;
}

static struct star *star_new(const char *advertised)
{
    struct world *world = world_new(0);
    struct star *star = arena_alloc(&world->arena, sizeof *star);

    *star = (struct star){.world = world, .hub = site_new(world, "hub"), .ship = site_new(world, "ship")};
    attach(star->ship, star->hub, "");
    for (size_t i = 0; i < IBID_COUNT_OF(star->arms); i++) {
        struct site *site = site_new(world, i ? "b" : "a");
        star->lines[i] = attach(site, star->hub, "");
        stand_in_begin(&star->arms[i], site);
    }
    ibid_buffer_printf(&star->hub->settings, "mesh: {accept: '*', advertise: [%s]}\n", advertised);
    ibid_buffer_printf(&star->hub->pipelines, "- {via: mesh, match: {from: [local, ship]}}\n");
    site_start(star->hub);
    world_run(world, SECONDS(20));
    return star;
}

static void star_end(struct star *star)
{
    for (size_t i = 0; i < IBID_COUNT_OF(star->arms); i++)
        stand_in_end(&star->arms[i]);
    ibid_buffer_free(&star->answer);
    world_end(star->world);
}

static void note_answer(void *context, unsigned status, struct ibid_span body)
{
    struct star *star = context;

    star->status = status;
    star->answer.size = 0;
    ibid_buffer_add(&star->answer, body);
}

static void send_wave(struct star *star, unsigned id)
{
    const char *target = arena_keep(&star->world->arena, ibid_format("/?%u", id));

    rpc_ask(star->arms[0].site->node, "hub", "POST", target, note_answer, star);
}

/* Returns how the hub answered. */
static unsigned run_wave(struct star *star, unsigned id)
{
    send_wave(star, id);
    world_run(star->world, SECONDS(20));
    return star->status;
}

static void spread_news(struct star *star)
{
    run_wave(star, ++star->last_wave);
}

/* The hosts are numbers, in at least `width` digits. */
static void offer(struct stand_in *arm, unsigned first, unsigned count, int width)
{
    arm->table.size = 0;
    for (unsigned host = first; host < first + count; host++)
        ibid_buffer_printf(&arm->table, "%0*u\n", width, host);
}

static const char *host_name(const struct star *star, unsigned host, int width)
{
    return arena_keep(&star->world->arena, ibid_format("%0*u", width, host));
}

static bool routes_are(const struct star *star, size_t count, const char *last)
{
    const struct shown_routes routes = routes_of(star->hub);

    return routes.count == count && strcmp(routes.items[count - 1].host, last) == 0;
}

static struct ibid_span table_for_ship(struct star *star)
{
    rpc_ask(star->ship->node, "hub", "GET", "/", note_answer, star);
    world_run(star->world, SECONDS(20));
    EXPECT(star->world, star->status == 200);
    return ibid_buffer_span(&star->answer);
}

TEST(a_node_reads_4096_lines_of_a_table_and_keeps_the_4096_routes_that_sort_first)
{
    struct star *star = star_new("");

    offer(&star->arms[0], 1, 4097, 4);
    spread_news(star);
    EXPECT(star->world, routes_are(star, 4096, "4096"));

    offer(&star->arms[1], 0, 1, 4);
    spread_news(star);
    EXPECT(star->world, routes_are(star, 4096, "4095"));

    star->arms[1].table.size = 0;
    for (unsigned line = 0; line < 4096; line++)
        ibid_buffer_add_byte(&star->arms[1].table, '\n');
    ibid_buffer_printf(&star->arms[1].table, "0000\n");
    spread_news(star);
    EXPECT(star->world, routes_are(star, 4096, "4096"));
    star_end(star);
}

TEST(a_node_writes_4096_lines_of_a_table_with_its_own_hosts_first)
{
    struct star *star = star_new("zenith");

    for (unsigned count = 4095; count <= 4096; count++) {
        offer(&star->arms[0], 1, count, 4);
        spread_news(star);
        const struct ibid_span table = table_for_ship(star);
        EXPECT(star->world, ibid_span_starts_with(table, "zenith\n0001 a\n") &&
                                table.size == strlen("zenith\n") + 4095 * strlen("0001 a\n"));
    }
    star_end(star);
}

TEST(a_table_may_have_1_mib)
{
    enum { WIDTH = 253, LINE = WIDTH + 3 };
    struct star *star = star_new("");
    struct ibid_buffer *table = &star->arms[0].table;

    /* Passed on with " a", these fill a table exactly. */
    offer(&star->arms[0], 1, MIB / LINE, WIDTH);
    while (table->size < MIB)
        ibid_buffer_add_byte(table, '\n');
    spread_news(star);
    EXPECT(star->world, routes_are(star, 4096, host_name(star, 4096, WIDTH)));
    EXPECT(star->world, table_for_ship(star).size == MIB);

    /* A longer one is not read, so the last still holds. */
    table->data[0] = '\n';
    ibid_buffer_add_byte(table, '\n');
    ibid_buffer_printf(&star->arms[1].table, "%s c\n", host_name(star, 0, WIDTH - 1));
    spread_news(star);
    EXPECT(star->world, routes_are(star, 4096, host_name(star, 4095, WIDTH)));
    EXPECT(star->world, table_for_ship(star).size == MIB + 1 - LINE);
    star_end(star);
}

static unsigned refusal_of(const struct star *star, unsigned host)
{
    const struct site place = {.name = host_name(star, host, 4)};

    return call_await(call_begin(star->hub, &place, (struct request){.target = "/"}))->fault;
}

TEST(a_node_remembers_8192_hosts_that_have_had_a_route)
{
    struct star *star = star_new("");
    unsigned remembered = 0;

    offer(&star->arms[0], 0, 1, 4);
    spread_news(star);
    offer(&star->arms[0], 1, 4096, 4);
    spread_news(star);
    offer(&star->arms[0], 4097, 4095, 4);
    spread_news(star);
    for (unsigned host = 0; host <= 4096; host++)
        remembered += refusal_of(star, host) == 503;
    EXPECT(star->world, remembered == 4097);

    offer(&star->arms[0], 4097, 4096, 4);
    spread_news(star);
    EXPECT(star->world, refusal_of(star, 0) == 404 && refusal_of(star, 1) == 503);
    star_end(star);
}

TEST(a_node_remembers_1024_waves)
{
    struct star *star = star_new("");

    for (unsigned id = 1; id < 1024; id++)
        send_wave(star, id);
    EXPECT(star->world, run_wave(star, 1024) == 202 && run_wave(star, 1) == 204);
    EXPECT(star->world, run_wave(star, 1025) == 202 && run_wave(star, 2) == 204 && run_wave(star, 1) == 202);
    star_end(star);
}

/* How long it is until the hub next sends a wave, in whole seconds. */
static uint64_t time_to_wave(const struct stand_in *ship)
{
    struct world *world = ship->site->world;
    const uint64_t began_at = world_now(world);
    const unsigned before = ship->waves;

    AWAIT(world, ship->waves > before);
    return (world_now(world) - began_at) / IBID_SECOND;
}

TEST(a_wave_waits_5_seconds_for_a_table_and_a_late_change_starts_another)
{
    struct star *star = star_new("");
    struct stand_in ship;

    stand_in_begin(&ship, star->ship);
    offer(&star->arms[0], 1, 1, 4);
    offer(&star->arms[1], 2, 1, 4);
    star->lines[1]->latency = SECONDS(5);
    send_wave(star, 1);
    EXPECT(star->world, time_to_wave(&ship) == 5 && routes_are(star, 1, "0001"));
    EXPECT(star->world, time_to_wave(&ship) == 5 && routes_are(star, 2, "0002"));
    stand_in_end(&ship);
    star_end(star);
}

TEST(a_neighbour_that_is_too_busy_for_a_wave_gets_another_in_30_seconds)
{
    struct star *star = star_new("");
    struct stand_in ship;

    stand_in_begin(&ship, star->ship);
    ship.wave_status = 503;
    offer(&star->arms[0], 1, 1, 4);
    send_wave(star, 1);
    EXPECT(star->world, time_to_wave(&ship) == 0);
    EXPECT(star->world, time_to_wave(&ship) == 30);
    stand_in_end(&ship);
    star_end(star);
}
