#include "packets/receiver.h"

#include <stdlib.h>
#include <sys/param.h>

/* An acknowledgement waits a little for a reply to ride on. On a slow line it can afford to wait longer. */
#define LEAST_DELAY (25 * IBID_MILLISECOND)
#define MOST_DELAY (150 * IBID_MILLISECOND)
enum { PACED_BATCH = 6, UNPACED_BATCH = 2, LEAST_FOR_BATCH = 1024 };

struct early {
    struct ibid_list link;
    uint64_t number;
    size_t size;
    char data[];
};

void receiver_init(struct receiver *receiver, const struct ibid_line *line)
{
    *receiver = (struct receiver){.line = line, .acknowledge_at = UINT64_MAX};
    ibid_list_init(&receiver->early);
}

void receiver_destroy(struct receiver *receiver)
{
    IBID_LIST_EACH (early, &receiver->early, struct early, link)
        free(early);
}

/* False if it is there already. */
static bool keep_early(struct receiver *receiver, const struct flow *flow)
{
    struct ibid_list *after = &receiver->early;

    for (struct early *before; after->previous != &receiver->early; after = &before->link) {
        before = IBID_OWNER(after->previous, struct early, link);
        if (before->number == flow->number)
            return false;
        if (before->number < flow->number)
            break;
    }
    struct early *early = ibid_resize(NULL, 1, sizeof *early + flow->data.size);
    *early = (struct early){.number = flow->number, .size = flow->data.size};
    memcpy(early->data, flow->data.data, flow->data.size);
    ibid_list_append(after, &early->link);
    return true;
}

static void take_in_order(struct receiver *receiver, struct ibid_span data, struct ibid_buffer *stream)
{
    ibid_buffer_add(stream, data);
    receiver->awaited++;
    IBID_LIST_EACH (early, &receiver->early, struct early, link) {
        if (early->number != receiver->awaited)
            break;
        ibid_buffer_add(stream, ibid_span(early->data, early->size));
        receiver->awaited++;
        ibid_list_remove(&early->link);
        free(early);
    }
}

static uint64_t delay_for(const struct receiver *receiver, const struct flow *flow, bool is_news)
{
    const struct ibid_line *line = receiver->line;
    const uint64_t air_time = line_air_time(line, line->mtu);
    const bool opens_gap = flow->number > receiver->highest_plus_one;
    const bool is_bulk = flow->more || flow->data.size >= LEAST_FOR_BATCH;

    if (!is_news || opens_gap || flow->data.size == 0 ||
        (is_bulk && receiver->unacknowledged >= (line->rate ? PACED_BATCH : UNPACED_BATCH)))
        return 0;
    if (flow->more)
        return line->half_duplex ? 0 : air_time + air_time / 2 + LEAST_DELAY;
    return MIN(MAX(air_time / 2, LEAST_DELAY), MOST_DELAY);
}

void receiver_take(struct receiver *receiver, const struct flow *flow, uint64_t now,
                   struct ibid_buffer *stream)
{
    const uint64_t ahead = flow->number - receiver->awaited;
    const bool is_news = ahead == 0 || (ahead < SEGMENT_WINDOW && keep_early(receiver, flow));

    if (ahead == 0)
        take_in_order(receiver, flow->data, stream);
    receiver->unacknowledged++;
    const uint64_t due = now + delay_for(receiver, flow, is_news);
    /* While a run goes on, each packet puts the acknowledgement off, unless it is owed already. */
    receiver->acknowledge_at =
        flow->more && receiver->acknowledge_at > now ? due : MIN(receiver->acknowledge_at, due);
    if (is_news)
        receiver->highest_plus_one = MAX(receiver->highest_plus_one, flow->number + 1);
}

void receiver_acknowledge(struct receiver *receiver, size_t room, uint8_t map[SEGMENT_WINDOW / 8],
                          struct flow *flow)
{
    size_t size = 0;

    memset(map, 0, SEGMENT_WINDOW / 8);
    IBID_LIST_EACH (early, &receiver->early, struct early, link) {
        const size_t bit = (size_t)(early->number - receiver->awaited - 1);
        map[bit / 8] |= (uint8_t)(1U << bit % 8);
        size = bit / 8 + 1;
    }
    flow->awaited = receiver->awaited;
    flow->map = ibid_span(map, size < room ? size : 0);
    if (flow->map.size == size) {
        receiver->unacknowledged = 0;
        receiver->acknowledge_at = UINT64_MAX;
    }
}
