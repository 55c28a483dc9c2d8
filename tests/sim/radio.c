#include "radio.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

struct settings {
    uint64_t station; /* its address in this process */
};

/* It belongs to the world. */
struct transmission {
    struct radio *radio;
    struct ibid_list link;
    enum side from;
    uint64_t begins, ends;
    bool destroyed;
    struct ibid_timer arrival;
    struct ibid_span packet;
};

void radio_inject(struct radio *radio, enum side from, struct ibid_span packet)
{
    struct ibid_link *link = radio->stations[!from].link;

    if (link)
        ibid_link_received(link, IBID_SPAN(""), packet);
}

static void arrive(void *context)
{
    struct transmission *transmission = context;
    struct radio *radio = transmission->radio;

    ibid_list_remove(&transmission->link);
    for (int copies = transmission->destroyed ? 0 : 1 + world_chance(radio->world, radio->repeats); copies;
         copies--)
        radio_inject(radio, transmission->from, transmission->packet);
}

static void collide(struct radio *radio, struct transmission *fresh)
{
    IBID_LIST_EACH (other, &radio->in_air, struct transmission, link) {
        if (other->from != fresh->from && other->begins < fresh->ends && fresh->begins < other->ends) {
            other->destroyed = fresh->destroyed = true;
            radio->collisions++;
        }
    }
}

static void radio_send(void *state, struct ibid_span to, struct ibid_span packet)
{
    struct station *station = state;
    struct radio *radio = station->radio;
    struct world *world = radio->world;
    const enum side side = (enum side)(station - radio->stations);
    const uint64_t now = world_now(world), begins = MAX(now, station->busy_until);
    const size_t size = packet.size + radio->told.overhead;

    if (to.size && radio->elsewhere) {
        radio->elsewhere->size = 0;
        ibid_buffer_add(radio->elsewhere, packet);
        return;
    }
    EXPECT(world, to.size == 0 && packet.size <= radio->told.mtu);
    if (site_of(ibid_link_loop(station->link))->crashing)
        return;
    if ((begins - now) * radio->rate / IBID_SECOND + size > radio->buffer) {
        radio->overflows++;
        return;
    }
    char *copy = arena_keep(&world->arena, ibid_copy(packet));
    struct transmission *transmission = arena_alloc(&world->arena, sizeof *transmission);
    station->busy_until = begins + size * IBID_SECOND / radio->rate;
    *transmission = (struct transmission){.radio = radio,
                                          .from = side,
                                          .begins = begins,
                                          .ends = station->busy_until,
                                          .destroyed = world_chance(world, radio->loss),
                                          .packet = ibid_span(copy, packet.size)};
    if (world_chance(world, radio->damage))
        copy[world_between(world, 0, packet.size - 1)] ^= 0x10;
    if (station->packets < IBID_COUNT_OF(radio->first_packets[side]))
        radio->first_packets[side][station->packets++] = transmission->packet;
    if (radio->told.half_duplex)
        collide(radio, transmission);
    radio->sent[side] += size;
    ibid_list_append(&radio->in_air, &transmission->link);
    ibid_timer_init(&transmission->arrival, &world->loop, arrive, transmission);
    ibid_timer_start(&transmission->arrival,
                     transmission->ends - now + radio->latency + world_between(world, 0, radio->jitter));
}

static void radio_describe(void *state, struct ibid_line *line)
{
    *line = ((const struct station *)state)->radio->told;
}

static void *radio_open(struct ibid_link *link, const void *settings, struct ibid_error *error)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a config has no other way to hand over a pointer */
    struct station *station = (struct station *)(uintptr_t)((const struct settings *)settings)->station;

    (void)error;
    station->link = link;
    return station;
}

static void radio_close(void *state)
{
    ((struct station *)state)->link = NULL;
}

static const struct ibid_option rows[] = {{IBID_OPTION(struct settings, station, NUMBER), .required = true},
                                          {0}};

const struct ibid_transport radio_plugin = {
    .stamp = {IBID_ABI, IBID_KIND_TRANSPORT, sizeof radio_plugin},
    .name = "radio",
    .options = {.rows = rows, .size = sizeof(struct settings)},
    .is_slow = true,
    .open = radio_open,
    .close = radio_close,
    .describe = radio_describe,
    .send = radio_send,
};

struct radio *radio_new(struct site *one, struct site *other, unsigned baud, const char *options)
{
    struct radio *radio = arena_alloc(&one->world->arena, sizeof *radio);
    struct site *const sites[SIDES] = {one, other};

    *radio = (struct radio){.told = {.mtu = 246, .overhead = 6, .rate = baud / 10},
                            .rate = baud / 10,
                            .buffer = 1024,
                            .latency = MILLISECONDS(20),
                            .world = one->world};
    ibid_list_init(&radio->in_air);
    for (enum side side = DIALLER; side < SIDES; side++) {
        radio->stations[side].radio = radio;
        ibid_buffer_printf(&sites[side]->links, "- {transport: radio, station: %" PRIuPTR ", peer: %s, %s}\n",
                           (uintptr_t)&radio->stations[side], sites[!side]->name, options);
    }
    return radio;
}
