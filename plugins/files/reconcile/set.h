/* An ordered set of items with running sums of their hashes, so that any range's fingerprint takes two binary
 * searches. It never changes once sealed. */
#ifndef FILES_RECONCILE_SET_H
#define FILES_RECONCILE_SET_H

#include "../format/cid.h"

enum { FINGERPRINT_SIZE = 16, MAX_BOUND_CID_SIZE = 72 };

struct item {
    uint64_t time;
    struct digest digest;
};

/* Items that sort before it are below it. Its CID may be empty, or only the front of one. */
struct bound {
    uint64_t time;
    size_t size;
    uint8_t cid[MAX_BOUND_CID_SIZE];
};

#define LAST_BOUND ((struct bound){.time = INT64_MAX})

struct fingerprint {
    uint8_t bytes[FINGERPRINT_SIZE];
};

/* A zeroed one is empty, and counts as sealed. */
struct set {
    struct item *items;
    size_t count;
    struct sum *sums; /* of the items before each, and of all */
};

/* In any order; repeats are dropped when it is sealed. */
void set_add(struct set *set, uint64_t time, const struct digest *digest);
void set_seal(struct set *set);
void set_free(struct set *set);

/* How many items are below the bound. */
size_t set_rank(const struct set *set, const struct bound *bound);

/* Of the items from `begin` up to `end`. */
struct fingerprint set_fingerprint(const struct set *set, size_t begin, size_t end);

/* The shortest bound with just the items before `index` below it. `index` is neither 0 nor the count. */
struct bound set_bound_at(const struct set *set, size_t index);

int bounds_compare(const struct bound *a, const struct bound *b);

#endif
