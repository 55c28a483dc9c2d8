#include "cli/test_handler/mutation.h"

#include <ibid/hash.h>
#include <sys/param.h>

enum { MOST_EDITS = 4, LONGEST_SLICE = 32 };

/* One mutation in so many is grown by as much as is allowed, to show up time that is not linear. */
enum { GROWN_SHARE = 16 };

enum edit { EDIT_CHANGE, EDIT_INSERT, EDIT_REMOVE, EDIT_COPY, EDIT_CUT, EDITS };

static size_t random_below(uint64_t *state, size_t bound)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(ibid_hash_step(ibid_hash_step(*state, 0), 0) % bound);
}

/* The body's own bytes are likely to be its syntax, and the edge values are likely to spoil a length. */
static char random_byte(uint64_t *state, const struct ibid_buffer *body)
{
    static const char edges[] = "\x00\x01\x7f\x80\xff\n\"\\";

    switch (random_below(state, 3)) {
    case 0:
        return body->data[random_below(state, body->size)];
    case 1:
        return edges[random_below(state, sizeof edges - 1)];
    default:
        return (char)random_below(state, 256);
    }
}

/* Returns the gap, which begins with whatever was at `at`. */
static char *open_gap(struct ibid_buffer *body, size_t at, size_t size)
{
    ibid_buffer_reserve(body, size);
    memmove(body->data + at + size, body->data + at, body->size - at);
    body->size += size;
    return body->data + at;
}

static void repeat_slice(struct ibid_buffer *body, size_t at, size_t size, size_t times)
{
    char *gap = open_gap(body, at, size * times);

    for (size_t i = 0; i < times; i++)
        memcpy(gap + i * size, gap + times * size, size);
}

static size_t random_slice_size(uint64_t *state, size_t room)
{
    return 1 + random_below(state, MIN(room, (size_t)LONGEST_SLICE));
}

static void edit(uint64_t *state, struct ibid_buffer *body)
{
    const size_t at = random_below(state, body->size);
    const size_t size = random_slice_size(state, body->size - at);
    const char byte = random_byte(state, body);

    switch (random_below(state, EDITS)) {
    case EDIT_CHANGE:
        body->data[at] = byte;
        break;
    case EDIT_INSERT:
        *open_gap(body, at, 1) = byte;
        break;
    case EDIT_REMOVE:
        memmove(body->data + at, body->data + at + size, body->size - at - size);
        body->size = MAX(body->size - size, 1);
        break;
    case EDIT_COPY:
        repeat_slice(body, at, size, 1);
        break;
    default:
        body->size = at + 1;
    }
}

void mutation_make(struct ibid_span sample, uint64_t seed, uint64_t number, struct ibid_buffer *out)
{
    uint64_t state = ibid_hash_step(ibid_hash_step(0, seed), number);

    out->size = 0;
    ibid_buffer_add(out, sample);
    if (number == 0 || sample.size == 0)
        return;
    if (number % GROWN_SHARE == 1) {
        const size_t at = random_below(&state, sample.size);
        const size_t size = random_slice_size(&state, sample.size - at);
        repeat_slice(out, at, size, MUTATION_GROWTH / size);
    } else {
        for (size_t edits = 1 + random_below(&state, MOST_EDITS); edits--;)
            edit(&state, out);
    }
}
