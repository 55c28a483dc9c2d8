/* How a few recent exchanges turned out, as a guide to the next of their kind. A wrong guide costs only time
 * or bytes. */
#ifndef LINK_EXCHANGE_OUTCOMES_H
#define LINK_EXCHANGE_OUTCOMES_H

#include <ibid/head.h>

enum outcome { OUTCOME_UNKNOWN, OUTCOME_NO, OUTCOME_YES };

/* Zeroed, it is ready. It holds 256 keys, and then forgets the one that was added first. */
struct outcomes {
    struct keyed_outcome *items;
    size_t added;
};

/* Neither key is ever 0. The first is shared by requests whose targets differ only in their digits, as when
 * they carry the time. The second covers the whole head. */
uint64_t outcomes_key_of_target(const struct ibid_head *request);
uint64_t outcomes_key_of_head(const struct ibid_head *request);

/* Does nothing if `key` is 0. */
void outcomes_note(struct outcomes *outcomes, uint64_t key, bool yes);
enum outcome outcomes_find(const struct outcomes *outcomes, uint64_t key);

void outcomes_free(struct outcomes *outcomes);

#endif
