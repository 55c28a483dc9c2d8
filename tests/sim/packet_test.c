/* The packet layer, under whole nodes. */
#include "call.h"
#include "link/control/secrets.h"
#include "link/link.h"
#include "packets/format.h"
#include "radio.h"
#include "resource.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 8 };

struct stage {
    struct world *world;
    struct site *buoy;
    struct site *base;
    struct radio *radio;
};

static const struct request reading = {.method = "POST", .target = "/tanks", .body = {"{\"fill\": 3}", 11}};

static struct stage stage_new(uint64_t seed, unsigned baud)
{
    struct stage stage = {.world = world_new(seed)};

    stage.buoy = site_new(stage.world, "buoy");
    stage.base = site_new(stage.world, "base");
    stage.radio = radio_new(stage.buoy, stage.base, baud, "");
    resource_add(stage.world, (struct resource){.path = "/tanks", .rows = 12, .drift = 50});
    site_route(stage.buoy, stage.base, stage.base, "");
    site_route(stage.base, stage.buoy, stage.buoy, "");
    return stage;
}

static void start(const struct stage *stage)
{
    site_start(stage->base);
    site_start(stage->buoy);
    AWAIT(stage->world, sites_are_linked(stage->buoy, stage->base));
    world_run(stage->world, SECONDS(10));
}

static void make_half_duplex(struct radio *radio)
{
    radio->told.half_duplex = true;
    radio->told.turnaround = MILLISECONDS(30);
}

static void ask_both_ways(const struct stage *stage, unsigned rounds)
{
    struct world *world = stage->world;

    for (unsigned round = 0; round < rounds; round++) {
        struct call *calls[] = {call_begin(stage->buoy, stage->base, reading),
                                call_begin(stage->base, stage->buoy, (struct request){.target = "/tanks"})};
        EXPECT(world, call_await(calls[0])->status == 200 && call_await(calls[1])->status == 200);
        EXPECT(world, calls[0]->question->runs == round + 1);
        world_run(world, world_between(world, 0, SECONDS(3)));
    }
}

TEST(at_4800_baud_with_a_fifth_of_packets_lost_every_exchange_completes_exactly_once)
{
    for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
        const struct stage stage = stage_new(seed, 4800);
        stage.radio->loss = 20;
        if (seed % 2)
            make_half_duplex(stage.radio);
        start(&stage);
        ask_both_ways(&stage, 50);
        EXPECT(stage.world, stage.radio->overflows == 0);
        world_end(stage.world);
    }
}

TEST(repeated_damaged_and_reordered_packets_change_nothing)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const struct stage stage = stage_new(seed, 115200);
        stage.radio->told.rate = seed % 2 ? stage.radio->rate : 0;
        stage.radio->told.mtu = IBID_LEAST_MTU;
        stage.radio->jitter = MILLISECONDS(60);
        stage.radio->repeats = stage.radio->damage = 10;
        start(&stage);
        ask_both_ways(&stage, 30);
        world_end(stage.world);
    }
}

/* The share of the line, in hundredths, that a download of random bytes gets. */
static unsigned goodput(const struct stage *stage, unsigned size)
{
    struct world *world = stage->world;

    resource_add(
        world, (struct resource){.path = "/photo", .format = FORMAT_BINARY, .rows = size / BINARY_ROW_SIZE});
    if (!stage->base->node)
        start(stage);
    const struct call *call =
        call_await(call_begin(stage->buoy, stage->base, (struct request){.target = "/photo"}));
    const unsigned share =
        (unsigned)(100 * SECONDS(size) / stage->radio->rate / (call->ended_at - call->began_at));

    EXPECT(world, call->status == 200);
    if (getenv("SIM_FIGURES"))
        printf("%" PRIu64 " bytes a second, %u%% lost%s: goodput %u%%\n", stage->radio->rate,
               stage->radio->loss,
               stage->radio->told.half_duplex ? ", half duplex"
               : stage->radio->told.rate      ? ""
                                              : ", rate unknown",
               share);
    world_end(world);
    return share;
}

TEST(bulk_gets_most_of_a_slow_line)
{
    static const struct {
        unsigned loss;
        bool half_duplex;
        unsigned least;
    } cases[] = {{0, false, 85}, {20, false, 55}, {0, true, 75}, {20, true, 40}};

    for (uint64_t seed = 0; seed < 3 * IBID_COUNT_OF(cases); seed++) {
        const struct stage stage = stage_new(seed, 4800);
        stage.radio->loss = cases[seed / 3].loss;
        if (cases[seed / 3].half_duplex)
            make_half_duplex(stage.radio);
        CU_ASSERT(goodput(&stage, 100000) >= cases[seed / 3].least);
    }
}

TEST(a_line_of_unknown_rate_is_filled_whether_it_is_fat_or_thin)
{
    static const struct {
        unsigned baud, size;
        size_t mtu, buffer;
    } cases[] = {{10000000, 4000000, 1200, 100000}, {200000, 600000, 16384, 64 << 20}};

    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++) {
        const struct stage stage = stage_new(0, cases[i].baud);
        stage.radio->told = (struct ibid_line){.mtu = cases[i].mtu};
        stage.radio->buffer = cases[i].buffer;
        stage.radio->latency = MILLISECONDS(40);
        CU_ASSERT(goodput(&stage, cases[i].size) >= 75);
    }
}

TEST(a_line_that_takes_large_packets_but_only_2400_bits_a_second_is_filled_and_never_given_up)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const struct stage stage = stage_new(seed, seed % 2 ? 2400 : 1200);
        stage.radio->told = (struct ibid_line){.mtu = 16000};
        stage.radio->buffer = 64 << 20;
        stage.radio->latency = MILLISECONDS(seed / 2 * 300);
        resource_add(stage.world, (struct resource){.path = "/chart", .format = FORMAT_BINARY, .rows = 4000});
        start(&stage);
        struct call *up = call_begin(stage.base, stage.buoy, (struct request){.target = "/chart"});
        EXPECT(stage.world, call_await(up)->status == 200);
        EXPECT(stage.world, site_peer(stage.buoy, stage.base)->sessions == 1);
        CU_ASSERT(goodput(&stage, 100000) >= 80);
    }
}

TEST(a_line_of_unknown_rate_is_still_filled_after_its_path_grows_longer)
{
    const struct stage stage = stage_new(0, 1000000);

    stage.radio->told = (struct ibid_line){.mtu = 1200};
    stage.radio->buffer = 100000;
    stage.radio->latency = MILLISECONDS(10);
    start(&stage);
    stage.radio->latency = MILLISECONDS(300);
    ask_both_ways(&stage, 3);
    CU_ASSERT(goodput(&stage, 3000000) >= 50);
}

TEST(a_clean_half_duplex_line_has_no_collisions_while_both_ends_send_bulk)
{
    const struct stage stage = stage_new(0, 9600);
    const struct request photo = {.target = "/photo"};

    make_half_duplex(stage.radio);
    resource_add(stage.world, (struct resource){.path = "/photo", .format = FORMAT_BINARY, .rows = 4000});
    start(&stage);
    struct call *down = call_begin(stage.buoy, stage.base, photo);
    world_run(stage.world, SECONDS(3));
    stage.radio->collisions = 0;
    struct call *up = call_begin(stage.base, stage.buoy, photo);

    EXPECT(stage.world, call_await(down)->status == 200 && call_await(up)->status == 200);
    EXPECT(stage.world, stage.radio->collisions == 0);
    world_end(stage.world);
}

TEST(a_peer_that_crashes_and_returns_is_linked_again_in_seconds)
{
    const struct stage stage = stage_new(0, 9600);

    start(&stage);
    site_crash(stage.base);
    site_start(stage.base);
    world_run(stage.world, SECONDS(8));
    EXPECT(stage.world, call_await(call_begin(stage.buoy, stage.base, reading))->status == 200);
    world_end(stage.world);
}

TEST(a_recording_played_again_and_a_forged_disowning_do_not_disturb_a_link)
{
    const struct stage stage = stage_new(0, 9600);

    start(&stage);
    const struct session *session = site_peer(stage.buoy, stage.base)->session;
    const uint64_t received = site_peer(stage.buoy, stage.base)->traffic.received;
    for (enum side side = DIALLER; side < SIDES; side++) {
        for (size_t i = 0; i < IBID_COUNT_OF(stage.radio->first_packets[side]); i++) {
            radio_inject(stage.radio, side, stage.radio->first_packets[side][i]);
            radio_inject(stage.radio, !side, stage.radio->first_packets[side][i]);
        }
        radio_inject(stage.radio, side, IBID_SPAN("\x04"));
    }
    world_run(stage.world, SECONDS(20));

    EXPECT(stage.world, site_peer(stage.buoy, stage.base)->session == session);
    EXPECT(stage.world, site_peer(stage.buoy, stage.base)->traffic.received == received);
    ask_both_ways(&stage, 1);
    world_end(stage.world);
}

/* Sends the base an OPEN, and returns the nonce of its ACCEPT. That is the same for as long as the base keeps
 * the conversation. */
static uint64_t open_from(const struct stage *stage, unsigned address, uint8_t attempt)
{
    struct ibid_link *link = stage->radio->stations[LISTENER].link;
    struct ibid_buffer packet = {0};
    uint64_t nonce = 0;

    open_write(link_dial_secret(link), (uint8_t[PACKET_NONCE_SIZE]){attempt}, &packet);
    ibid_link_received(link, ibid_span(&address, sizeof address), ibid_buffer_span(&packet));
    stage->radio->elsewhere = &packet;
    world_run(stage->world, MILLISECONDS(1));
    stage->radio->elsewhere = NULL;
    if (EXPECT(stage->world, packet_kind(ibid_buffer_span(&packet)) == KIND_ACCEPT))
        memcpy(&nonce, packet.data + 1, sizeof nonce);
    ibid_buffer_free(&packet);
    return nonce;
}

TEST(a_link_keeps_2048_unproved_conversations_and_drops_the_oldest)
{
    const struct stage stage = stage_new(0, 115200);

    start(&stage);
    const uint64_t first = open_from(&stage, 1, 0), second = open_from(&stage, 2, 0);
    for (unsigned address = 3; address <= 2048; address++)
        open_from(&stage, address, 0);
    EXPECT(stage.world, open_from(&stage, 1, 0) == first);

    open_from(&stage, 2049, 0);
    EXPECT(stage.world, open_from(&stage, 2, 0) == second && open_from(&stage, 1, 0) != first);
    ask_both_ways(&stage, 1);
    EXPECT(stage.world, site_peer(stage.base, stage.buoy)->sessions == 1);
    world_end(stage.world);
}

TEST(an_address_keeps_4_unproved_conversations_and_drops_the_oldest)
{
    const struct stage stage = stage_new(0, 115200);
    uint64_t nonces[4];

    start(&stage);
    for (uint8_t attempt = 0; attempt < 4; attempt++)
        nonces[attempt] = open_from(&stage, 1, attempt);
    for (uint8_t attempt = 0; attempt < 4; attempt++)
        EXPECT(stage.world, open_from(&stage, 1, attempt) == nonces[attempt]);

    open_from(&stage, 1, 4);
    EXPECT(stage.world, open_from(&stage, 1, 1) == nonces[1] && open_from(&stage, 1, 0) != nonces[0]);
    world_end(stage.world);
}

TEST(acknowledgements_ride_on_replies)
{
    const struct stage stage = stage_new(0, 9600);
    enum { REPEAT = 25, SAME = 29, TLS_RECORD = 22, SEGMENT = 13 + 6, ACKNOWLEDGEMENT = 11 + 6 };
    const struct request still = {.target = "/still"};

    resource_add(stage.world, (struct resource){.path = "/still", .rows = 3});
    start(&stage);
    call_await(call_begin(stage.buoy, stage.base, still));
    world_run(stage.world, SECONDS(5));
    stage.radio->sent[DIALLER] = stage.radio->sent[LISTENER] = 0;
    call_await(call_begin(stage.buoy, stage.base, still));
    world_run(stage.world, SECONDS(5));

    EXPECT(stage.world, stage.radio->sent[DIALLER] == REPEAT + TLS_RECORD + SEGMENT + ACKNOWLEDGEMENT);
    EXPECT(stage.world, stage.radio->sent[LISTENER] == SAME + TLS_RECORD + SEGMENT);
    world_end(stage.world);
}
