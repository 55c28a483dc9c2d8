/* The bytes of the frames that only a running link writes. */
#include "pair.h"

#include <ibid/bytes.h>

struct recording {
    struct ibid_buffer bytes[SIDES];
};

static void record(void *context, enum side writer, struct ibid_span bytes)
{
    struct recording *recording = context;

    ibid_buffer_add(&recording->bytes[writer], bytes);
}

static void begin_recording(struct line *line, struct recording *recording)
{
    *recording = (struct recording){0};
    line->tap = record;
    line->tap_context = recording;
}

static void end_recording(struct world *world, struct recording *recording)
{
    world_end(world);
    for (enum side side = DIALLER; side < SIDES; side++)
        ibid_buffer_free(&recording->bytes[side]);
}

/* What `side` wrote after the first `bytes`. It has overrun if they never came. */
static struct ibid_reader after(const struct recording *recording, enum side side, struct ibid_span bytes)
{
    const struct ibid_span all = ibid_buffer_span(&recording->bytes[side]);
    const char *found = all.size ? memmem(all.data, all.size, bytes.data, bytes.size) : NULL;

    if (!found)
        return (struct ibid_reader){.overrun = true};
    return (struct ibid_reader){.rest = ibid_span_between(found + bytes.size, all.data + all.size)};
}

#define WROTE(recording, side, literal) (!after(recording, side, IBID_SPAN(literal)).overrun)

TEST(hello_ping_pong_and_seq_reset_have_their_stated_bytes)
{
    struct pair *pair = pair_new(0, "security: plain, wire: strict", "");
    struct world *world = pair->world;
    struct recording recording;

    begin_recording(pair->line, &recording);
    pair->ship->seq_limit = 2;
    pair_start(pair);
    for (int i = 0; i < 3; i++)
        EXPECT(world, pair_ask(pair, GET_TANKS)->status == 200);

    EXPECT(world, WROTE(&recording, DIALLER,
                        "\0\0\0\x0a"
                        "FNW1\x50\4ship"));
    EXPECT(world, WROTE(&recording, DIALLER, "\0\0\0\5FNW1\x40"));
    struct ibid_reader echo = after(&recording, LISTENER, IBID_SPAN("\0\0\0\x09\0\0\0\2FNW1\x40"));
    ibid_take(&echo, 4);
    EXPECT(world, ibid_take_big(&echo, 4) == 0 && ibid_span_starts_with(echo.rest, "FNW1\x14"));

    struct ibid_reader ping = after(&recording, DIALLER,
                                    IBID_SPAN("\0\0\0\x15"
                                              "FNW1\x60\0\0\0\1"));
    struct ibid_reader pong = after(&recording, LISTENER,
                                    IBID_SPAN("\0\0\0\x21"
                                              "FNW1\x61\0\0\0\1"));
    const uint64_t sent_at = ibid_take_big(&ping, 8);
    EXPECT(world, ibid_take_big(&ping, 4) == 0 && ibid_take_big(&pong, 8) == sent_at);
    const uint64_t received_at = ibid_take_big(&pong, 8);
    EXPECT(world, received_at >= sent_at + pair->line->latency && ibid_take_big(&pong, 8) == received_at);
    end_recording(world, &recording);
}

TEST(a_node_that_dials_itself_is_told_so_with_rtt_loop)
{
    struct world *world = world_new(0);
    struct site *site = site_new(world, "ship");
    struct site *absent = site_new(world, "shore");
    struct line *line = line_new(site, absent, "security: plain");
    struct recording recording;

    ibid_buffer_printf(&site->links, "- {transport: line, number: 0, side: listener, security: plain}\n");
    begin_recording(line, &recording);
    site_start(site);
    AWAIT(world, line->dials == 2);

    EXPECT(world, WROTE(&recording, LISTENER, "\0\0\0\5FNW1\x62") && !site_peer(site, absent)->session);
    end_recording(world, &recording);
}
