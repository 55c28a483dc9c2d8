#include "pair.h"

#include "link/link.h"

#include <stdlib.h>
#include <sys/param.h>

/* The length, the magic and the opcode. */
enum { ENVELOPE_SIZE = 9 };

static void note_ping(struct tally *tally, enum side writer, uint64_t now)
{
    tally->closest_pings = MIN(tally->closest_pings, now - tally->pinged_at[writer]);
    tally->pinged_at[writer] = now;
}

/* Each write to a plain line is whole frames. */
static void count_frames(void *context, enum side writer, struct ibid_span bytes)
{
    struct pair *pair = context;
    struct ibid_reader in = {.rest = bytes};

    for (struct frame frame; frame_parse(ibid_take_counted(&in, LENGTH_SIZE), &frame);) {
        if (frame.opcode == OP_REQ_MISS && (frame.seq & SEQ_BACKWARDS))
            pair->tally.backwards_misses++;
        else
            pair->tally.frames[frame.opcode]++;
        if (frame.opcode == OP_RTT_PING || frame.opcode == OP_RTT_PONG)
            pair->tally.pulse_bytes[writer] += ENVELOPE_SIZE + frame.payload.size;
        if (frame.opcode == OP_RTT_PING)
            note_ping(&pair->tally, writer, world_now(pair->world));
    }
}

struct pair *pair_new(uint64_t seed, const char *link_options, const char *pipeline_options)
{
    struct world *world = world_new(seed);
    struct pair *pair = arena_alloc(&world->arena, sizeof *pair);

    pair->world = world;
    pair->ship = site_new(world, "ship");
    pair->shore = site_new(world, "shore");
    pair->line = line_new(pair->ship, pair->shore, link_options);
    pair->line->tap = count_frames;
    pair->line->tap_context = pair;
    pair->tanks = resource_add(world, (struct resource){.path = "/tanks", .rows = 12});
    pair->tally.closest_pings = NEVER;
    site_route(pair->ship, pair->shore, pair->shore, pipeline_options);
    site_route(pair->shore, pair->ship, pair->ship, pipeline_options);
    return pair;
}

void pair_start(struct pair *pair)
{
    if (!pair->shore->node)
        site_start(pair->shore);
    if (!pair->ship->node)
        site_start(pair->ship);
    AWAIT(pair->world, sites_are_linked(pair->ship, pair->shore));
    world_run(pair->world, 4 * pair->line->latency + SECONDS(1));
}

struct pair *pair_on_wire(const char *wire)
{
    char *options = ibid_format("mode: semantic, security: plain, wire: %s", wire);
    struct pair *pair = pair_new(0, options, "");

    free(options);
    pair_start(pair);
    return pair;
}

struct call *pair_begin(const struct pair *pair, struct request request)
{
    return call_begin(pair->ship, pair->shore, request);
}

struct call *pair_ask(const struct pair *pair, struct request request)
{
    return call_await(pair_begin(pair, request));
}

void pair_try_both_wires(void (*scenario)(struct pair *pair, struct world *world))
{
    static const char *const wires[] = {"compact", "strict"};

    for (size_t i = 0; i < IBID_COUNT_OF(wires); i++) {
        struct pair *pair = pair_on_wire(wires[i]);
        scenario(pair, pair->world);
        world_end(pair->world);
    }
}
