#include "set.h"

#include <endian.h>
#include <stdlib.h>

enum { LIMBS = DIGEST_SIZE / 8 };

struct sum {
    uint64_t limbs[LIMBS]; /* lowest first */
};

void set_add(struct set *set, uint64_t time, const struct digest *digest)
{
    if ((set->count & (set->count - 1)) == 0)
        set->items = ibid_resize(set->items, 2 * set->count, sizeof *set->items);
    set->items[set->count++] = (struct item){time, *digest};
}

static int compare_items(const void *first, const void *second)
{
    const struct item *a = first;
    const struct item *b = second;

    return a->time != b->time ? (a->time < b->time ? -1 : 1) : memcmp(&a->digest, &b->digest, DIGEST_SIZE);
}

/* With `invert`, subtracts: that is adding the complement, and one. */
static struct sum add_sums(struct sum a, const struct sum *b, bool invert)
{
    bool carry = invert;

    for (size_t i = 0; i < LIMBS; i++) {
        const bool overflowed =
            __builtin_add_overflow(a.limbs[i], invert ? ~b->limbs[i] : b->limbs[i], &a.limbs[i]);
        carry = __builtin_add_overflow(a.limbs[i], (uint64_t)carry, &a.limbs[i]) || overflowed;
    }
    return a;
}

static struct sum hash_of(const struct item *item)
{
    uint8_t cid[CID_SIZE];
    struct sum hash;

    cid_of(&item->digest, cid);
    const struct digest digest = digest_of(ibid_span(cid, sizeof cid));
    memcpy(&hash, &digest, sizeof hash);
    for (size_t i = 0; i < LIMBS; i++)
        hash.limbs[i] = le64toh(hash.limbs[i]);
    return hash;
}

void set_seal(struct set *set)
{
    size_t kept = 0;

    if (set->count == 0)
        return;
    qsort(set->items, set->count, sizeof *set->items, compare_items);
    set->sums = ibid_resize(NULL, set->count + 1, sizeof *set->sums);
    set->sums[0] = (struct sum){0};
    for (size_t i = 0; i < set->count; i++) {
        if (kept && compare_items(&set->items[kept - 1], &set->items[i]) == 0)
            continue;
        const struct sum hash = hash_of(&set->items[i]);
        set->sums[kept + 1] = add_sums(set->sums[kept], &hash, false);
        set->items[kept++] = set->items[i];
    }
    set->count = kept;
}

void set_free(struct set *set)
{
    free(set->items);
    free(set->sums);
    *set = (struct set){0};
}

int bounds_compare(const struct bound *a, const struct bound *b)
{
    const int order = memcmp(a->cid, b->cid, a->size < b->size ? a->size : b->size);

    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static struct bound bound_of(const struct item *item)
{
    struct bound bound = {.time = item->time, .size = CID_SIZE};

    cid_of(&item->digest, bound.cid);
    return bound;
}

size_t set_rank(const struct set *set, const struct bound *bound)
{
    size_t low = 0;

    for (size_t high = set->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const struct bound there = bound_of(&set->items[middle]);
        if (bounds_compare(&there, bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct fingerprint set_fingerprint(const struct set *set, size_t begin, size_t end)
{
    const struct sum sum = begin < end ? add_sums(set->sums[end], &set->sums[begin], true) : (struct sum){0};
    uint64_t words[LIMBS + 1] = {[LIMBS] = htole64(end - begin)};
    struct fingerprint fingerprint;

    for (size_t i = 0; i < LIMBS; i++)
        words[i] = htole64(sum.limbs[i]);
    const struct digest digest = digest_of(ibid_span(words, sizeof words));
    memcpy(&fingerprint, &digest, sizeof fingerprint);
    return fingerprint;
}

struct bound set_bound_at(const struct set *set, size_t index)
{
    const struct item *below = &set->items[index - 1];
    const struct item *above = &set->items[index];
    struct bound bound = bound_of(above);
    size_t shared = 0;

    while (below->time == above->time && below->digest.bytes[shared] == above->digest.bytes[shared])
        shared++;
    bound.size = below->time == above->time ? CID_PREFIX_SIZE + shared + 1 : 0;
    memset(bound.cid + bound.size, 0, sizeof bound.cid - bound.size);
    return bound;
}
