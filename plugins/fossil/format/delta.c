#include "format/delta.h"

#include "format/limits.h"

#include <stdlib.h>

static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz~";

/* A match shorter than a block would hardly pay for its copy. A small source is indexed more densely. */
enum { BLOCK = 16, DENSE_STRIDE = 4, LARGEST_DENSE = 1 << 20, MOST_CANDIDATES = 16 };

static void put_number(struct ibid_buffer *out, uint64_t number, char ending)
{
    unsigned shift = 0;

    while (number >> shift >> 6)
        shift += 6;
    for (shift += 6; shift; shift -= 6)
        ibid_buffer_add(out, ibid_span(&digits[number >> (shift - 6) & 63], 1));
    ibid_buffer_add(out, ibid_span(&ending, 1));
}

/* Returns the character that ends the number, or 0 if there is no number of 32 bits. */
static char take_number(struct ibid_span *rest, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < rest->size && *number <= UINT32_MAX; i++) {
        const char *digit = memchr(digits, rest->data[i], sizeof digits - 1);
        if (!digit) {
            const char ending = rest->data[i];
            *rest = ibid_span_after(*rest, i + 1);
            return (char)(i ? ending : 0);
        }
        *number = *number << 6 | (uint64_t)(digit - digits);
    }
    return 0;
}

bool delta_apply(struct ibid_span source, struct ibid_span delta, struct ibid_buffer *out)
{
    uint64_t left, count, offset;

    if (take_number(&delta, &left) != '\n' || left > MAX_CONTENT_SIZE)
        return false;
    for (;; left -= count) {
        const char operation = take_number(&delta, &count);
        if (operation == ';')
            return left == 0;
        if (count > left)
            return false;
        if (operation == ':' && count <= delta.size) {
            ibid_buffer_add(out, ibid_span(delta.data, count));
            delta = ibid_span_after(delta, count);
        } else if (operation == '@' && take_number(&delta, &offset) == ',' && offset + count <= source.size) {
            ibid_buffer_add(out, ibid_span(ibid_span_after(source, offset).data, count));
        } else {
            return false;
        }
    }
}

/* Chains of the source's blocks that hash alike. A link is 1 more than a block's number. */
struct index {
    struct ibid_span source;
    size_t stride;
    unsigned bits;
    uint32_t *heads;
    uint32_t *links;
};

struct match {
    size_t from, to, size;
};

static size_t slot_of(const struct index *index, const char *block)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t halves[2];

    memcpy(halves, block, BLOCK);
    const uint64_t mixed = halves[0] * odd;
    return (size_t)((mixed ^ mixed >> 29 ^ halves[1]) * odd >> (64 - index->bits));
}

static struct index index_of(struct ibid_span source)
{
    struct index index = {source, source.size > LARGEST_DENSE ? BLOCK : DENSE_STRIDE, 1, NULL, NULL};
    const size_t count = source.size < BLOCK ? 0 : (source.size - BLOCK) / index.stride + 1;

    while ((size_t)1 << index.bits < count)
        index.bits++;
    index.heads = ibid_alloc(sizeof *index.heads << index.bits);
    index.links = ibid_resize(NULL, count + 1, sizeof *index.links);
    for (size_t link = count; link; link--) {
        uint32_t *head = &index.heads[slot_of(&index, source.data + (link - 1) * index.stride)];
        index.links[link] = *head;
        *head = (uint32_t)link;
    }
    return index;
}

/* The longest match that covers `at`, and reaches back no further than `done`. */
static struct match best_match(const struct index *index, struct ibid_span target, size_t done, size_t at)
{
    const struct ibid_span source = index->source;
    uint32_t link = index->heads[slot_of(index, target.data + at)];
    struct match best = {0};

    for (unsigned tries = 0; link && tries < MOST_CANDIDATES; tries++, link = index->links[link]) {
        struct match match = {(link - 1) * index->stride, at, BLOCK};
        if (memcmp(source.data + match.from, target.data + at, BLOCK) != 0)
            continue;
        while (match.from && match.to > done && source.data[match.from - 1] == target.data[match.to - 1])
            match = (struct match){match.from - 1, match.to - 1, match.size + 1};
        while (match.from + match.size < source.size && match.to + match.size < target.size &&
               source.data[match.from + match.size] == target.data[match.to + match.size])
            match.size++;
        if (match.size > best.size)
            best = match;
    }
    return best;
}

static void put_insertion(struct ibid_buffer *out, struct ibid_span target, size_t from, size_t to)
{
    if (from == to)
        return;
    put_number(out, to - from, ':');
    ibid_buffer_add(out, ibid_span(target.data + from, to - from));
}

static uint32_t checksum_of(struct ibid_span bytes)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < bytes.size; i++)
        sum += (uint32_t)(unsigned char)bytes.data[i] << (24 - i % 4 * 8);
    return sum;
}

void delta_create(struct ibid_span source, struct ibid_span target, struct ibid_buffer *out)
{
    const struct index index = index_of(source);
    size_t done = 0;

    put_number(out, target.size, '\n');
    for (size_t at = 0; at + BLOCK <= target.size;) {
        const struct match match = best_match(&index, target, done, at);
        if (!match.size) {
            at++;
            continue;
        }
        put_insertion(out, target, done, match.to);
        put_number(out, match.size, '@');
        put_number(out, match.from, ',');
        at = done = match.to + match.size;
    }
    put_insertion(out, target, done, target.size);
    put_number(out, checksum_of(target), ';');
    free(index.heads);
    free(index.links);
}
