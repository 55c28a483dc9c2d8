#include "reconcile.h"

#include <search.h>
#include <stdlib.h>

enum { BUCKETS = 16, LIST_BELOW = 32 };

/* Room for what surrounds the ranges, a split that is under way, and the trailing fingerprint. */
enum { RESERVE = 16 << 10 };

struct composer {
    const struct set *set;
    const struct form *form;
    struct ranges *out;
    bool is_server;
    size_t size;
    bool full;
};

bool ranges_add(struct ranges *ranges, const struct range *range)
{
    if (ranges->count && bounds_compare(&ranges->items[ranges->count - 1].bound, &range->bound) >= 0)
        return false;
    if ((ranges->count & (ranges->count - 1)) == 0)
        ranges->items = ibid_resize(ranges->items, 2 * ranges->count, sizeof *ranges->items);
    ranges->items[ranges->count++] = *range;
    return true;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

static size_t size_at_end(const struct composer *composer, const struct range *range)
{
    const struct ranges *out = composer->out;
    const struct bound lower = out->count ? out->items[out->count - 1].bound : (struct bound){0};

    return composer->form->range_size(range, &lower) + range->count * composer->form->id_size;
}

static bool ends_in_skip(const struct ranges *ranges)
{
    return ranges->count && ranges->items[ranges->count - 1].mode == RANGE_SKIP;
}

/* A skip takes the place of one just before it. */
static void add(struct composer *composer, const struct range *range)
{
    struct ranges *out = composer->out;

    if (range->mode == RANGE_SKIP && ends_in_skip(out))
        composer->size -= size_at_end(composer, &out->items[--out->count]);
    composer->size += size_at_end(composer, range);
    composer->full |= composer->size > MAX_MESSAGE_SIZE - RESERVE;
    ranges_add(out, range);
}

static void add_fingerprint(struct composer *composer, size_t begin, size_t end, struct bound bound)
{
    add(composer,
        &(struct range){RANGE_FINGERPRINT, bound, set_fingerprint(composer->set, begin, end), NULL, NULL, 0});
}

/* A list too long for the message stops early, and fills it. */
static void add_list(struct composer *composer, size_t begin, size_t end, struct bound bound)
{
    const size_t room = (MAX_MESSAGE_SIZE - RESERVE - composer->size) / composer->form->id_size + 1;
    struct range range = {.mode = RANGE_LIST, .bound = bound};

    if (composer->is_server && begin < end) {
        range.items = composer->set->items + begin;
        range.count = end - begin < room ? end - begin : room;
        if (range.count < end - begin)
            range.bound = set_bound_at(composer->set, begin + range.count);
    }
    add(composer, &range);
}

static void split(struct composer *composer, size_t begin, size_t end, struct bound bound)
{
    const size_t count = end - begin;

    if (count < LIST_BELOW) {
        add_list(composer, begin, end, bound);
        return;
    }
    for (size_t bucket = 0, from = begin; bucket < BUCKETS; bucket++) {
        const size_t to = from + count / BUCKETS + (bucket < count % BUCKETS);
        add_fingerprint(composer, from, to, to == end ? bound : set_bound_at(composer->set, to));
        from = to;
    }
}

/* What did not fit becomes one fingerprint, to be taken up next round. */
static void finish(struct composer *composer, const struct ranges *heard)
{
    const struct ranges *out = composer->out;

    if (!composer->full)
        return;
    const struct bound reached = out->items[out->count - 1].bound;
    const struct bound last = heard->items[heard->count - 1].bound;
    if (bounds_compare(&reached, &last) < 0)
        add_fingerprint(composer, set_rank(composer->set, &reached), set_rank(composer->set, &last), last);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, SHORT_ID_SIZE);
}

static void note_lacking(const struct set *set, size_t begin, size_t end, const struct range *list,
                         struct ibid_buffer *lacking)
{
    uint8_t(*held)[SHORT_ID_SIZE] = ibid_resize(NULL, end - begin, SHORT_ID_SIZE);

    for (size_t i = begin; i < end; i++)
        memcpy(held[i - begin], &set->items[i].digest, SHORT_ID_SIZE);
    qsort(held, end - begin, SHORT_ID_SIZE, compare_ids);
    for (const uint8_t *id = list->ids; id < list->ids + list->count * SHORT_ID_SIZE; id += SHORT_ID_SIZE)
        if (!bsearch(id, held, end - begin, SHORT_ID_SIZE, compare_ids))
            ibid_buffer_add(lacking, ibid_span(id, SHORT_ID_SIZE));
    free(held);
}

static void keep(void *id)
{
    (void)id;
}

/* A trailing fingerprint can reopen a range that was settled, whose items are then listed again. The order is
 * kept, since neighbours in time compress well together when they are fetched. */
static void drop_repeats(struct ibid_buffer *ids)
{
    void *seen = NULL;
    size_t kept = 0;

    for (size_t at = 0; at < ids->size; at += SHORT_ID_SIZE) {
        char *id = memmove(ids->data + kept, ids->data + at, SHORT_ID_SIZE);
        if (*(char **)ibid_allocated(tsearch(id, &seen, compare_ids)) == id)
            kept += SHORT_ID_SIZE;
    }
    ids->size = kept;
    tdestroy(seen, keep);
}

static bool agrees(const struct set *set, size_t begin, size_t end, const struct range *range)
{
    const struct fingerprint ours = set_fingerprint(set, begin, end);
    return memcmp(&ours, &range->fingerprint, sizeof ours) == 0;
}

static void respond(struct composer *composer, const struct ranges *heard, struct ibid_buffer *lacking)
{
    const struct set *set = composer->set;

    for (size_t i = 0, begin = 0; i < heard->count && !composer->full; i++) {
        const struct range *range = &heard->items[i];
        const size_t end = set_rank(set, &range->bound);
        if (range->mode == RANGE_LIST && lacking && range->count)
            note_lacking(set, begin, end, range, lacking);
        if (range->mode == RANGE_LIST && composer->is_server)
            add_list(composer, begin, end, range->bound);
        else if (range->mode == RANGE_FINGERPRINT && !agrees(set, begin, end, range))
            split(composer, begin, end, range->bound);
        else
            add(composer, &(struct range){.mode = RANGE_SKIP, .bound = range->bound});
        begin = end;
    }
    finish(composer, heard);
}

void reconcile_begin(const struct set *set, const struct bound *from, const struct form *form,
                     struct ranges *out)
{
    struct composer composer = {.set = set, .form = form, .out = out};

    if (from->time || from->size)
        add(&composer, &(struct range){.mode = RANGE_SKIP, .bound = *from});
    split(&composer, set_rank(set, from), set->count, LAST_BOUND);
}

void reconcile_answer(const struct set *set, const struct ranges *asked, const struct form *form,
                      struct ranges *out)
{
    respond(&(struct composer){.set = set, .form = form, .out = out, .is_server = true}, asked, NULL);
}

bool reconcile_continue(const struct set *set, const struct ranges *answer, const struct form *form,
                        struct ibid_buffer *lacking, struct ranges *out)
{
    respond(&(struct composer){.set = set, .form = form, .out = out}, answer, lacking);
    if (ends_in_skip(out))
        out->count--;
    if (out->count == 0)
        drop_repeats(lacking);
    return out->count > 0;
}
