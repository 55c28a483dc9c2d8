#include "link/exchange/outcomes.h"

#include <ibid/hash.h>
#include <stdlib.h>

enum { MOST_OUTCOMES = 256 };

struct keyed_outcome {
    uint64_t key;
    bool yes;
};

uint64_t outcomes_key_of_target(const struct ibid_head *request)
{
    struct ibid_span host = {0};

    ibid_headers_find(request->headers, "Host", &host);
    uint64_t hash = ibid_hash_span(ibid_hash_span(0, request->method), host);
    for (size_t i = 0; i < request->target.size; i++)
        if (request->target.data[i] < '0' || request->target.data[i] > '9')
            hash = ibid_hash_step(hash, (unsigned char)request->target.data[i]);
    return hash | 1;
}

uint64_t outcomes_key_of_head(const struct ibid_head *request)
{
    return ibid_hash_span(ibid_hash_span(ibid_hash_span(0, request->method), request->target),
                          request->headers) |
           1;
}

static struct keyed_outcome *find(const struct outcomes *outcomes, uint64_t key)
{
    for (size_t i = 0; i < outcomes->added && i < MOST_OUTCOMES; i++)
        if (outcomes->items[i].key == key)
            return &outcomes->items[i];
    return NULL;
}

void outcomes_note(struct outcomes *outcomes, uint64_t key, bool yes)
{
    if (!key)
        return;
    if (!outcomes->items)
        outcomes->items = ibid_alloc(MOST_OUTCOMES * sizeof *outcomes->items);
    struct keyed_outcome *item = find(outcomes, key);
    if (!item)
        item = &outcomes->items[outcomes->added++ % MOST_OUTCOMES];
    *item = (struct keyed_outcome){key, yes};
}

enum outcome outcomes_find(const struct outcomes *outcomes, uint64_t key)
{
    const struct keyed_outcome *item = find(outcomes, key);

    return !item ? OUTCOME_UNKNOWN : item->yes ? OUTCOME_YES : OUTCOME_NO;
}

void outcomes_free(struct outcomes *outcomes)
{
    free(outcomes->items);
    *outcomes = (struct outcomes){0};
}
