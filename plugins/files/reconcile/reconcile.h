/* Range-based set reconciliation. It does no I/O, and the server keeps nothing between rounds. */
#ifndef FILES_RECONCILE_RECONCILE_H
#define FILES_RECONCILE_RECONCILE_H

#include "set.h"

enum { MAX_MESSAGE_SIZE = 1 << 20, MAX_ROUNDS = 1000 };

enum range_mode { RANGE_SKIP, RANGE_FINGERPRINT, RANGE_LIST };

/* It begins at the bound before it. */
struct range {
    enum range_mode mode;
    struct bound bound;
    struct fingerprint fingerprint;
    /* What a list holds: items of the server's set as it answers, or short ids that a caller has read. The
     * server's answer does not depend on a caller's list, so that stays empty. */
    union {
        const struct item *items;
        const uint8_t *ids;
    } listed;
    size_t count;
};

/* A zeroed one is empty. A range can be two bytes of a message, so they are kept packed. */
struct ranges {
    struct ibid_buffer packed;
    size_t count;
    struct bound last;
};

/* A place among ranges, with the bound at which its range begins. */
struct range_walk {
    struct ibid_span rest;
    struct bound lower;
    struct range range;
};

/* What a form of message spends, at most, so that one can be kept within MAX_MESSAGE_SIZE. */
struct form {
    size_t (*range_size)(const struct range *range, const struct bound *lower);
    size_t id_size;
};

/* False, adding nothing, unless the bounds rise. */
bool ranges_add(struct ranges *ranges, const struct range *range);
void ranges_free(struct ranges *ranges);

struct range_walk ranges_walk(const struct ranges *ranges);
/* Moves to the first range, and then to each next. False after the last. */
bool ranges_next(struct range_walk *walk);

/* The caller's first message, about the items from `from` up. */
void reconcile_begin(const struct set *set, const struct bound *from, const struct form *form,
                     struct ranges *out);

/* The same as one fingerprint, for sets that are likely to be equal. `from` is above the lowest bound. */
void reconcile_begin_whole(const struct set *set, const struct bound *from, struct ranges *out);

/* The server's answer, whose lists point into `set`. */
void reconcile_answer(const struct set *set, const struct ranges *asked, const struct form *form,
                      struct ranges *out);

/* Adds to `lacking` the short ids of listed items that `set` does not have, and makes the caller's next
 * message. Returns false if there is nothing left to ask, and by then `lacking` has each id once. */
bool reconcile_continue(const struct set *set, const struct ranges *answer, const struct form *form,
                        struct ibid_buffer *lacking, struct ranges *out);

#endif
