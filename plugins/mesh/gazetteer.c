#include "gazetteer.h"

#include <ibid/hash.h>
#include <stdlib.h>

enum { MOST_HOSTS = 2 * MAX_ROUTES };

static int compare_hashes(const void *one, const void *other)
{
    const uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

    return (a > b) - (a < b);
}

void gazetteer_note(struct gazetteer *gazetteer, const struct paths *routes)
{
    uint64_t *hashes = ibid_resize(NULL, routes->count + gazetteer->count, sizeof *hashes);
    size_t count = routes->count;

    for (size_t i = 0; i < routes->count; i++)
        hashes[i] = ibid_hash_nocase(routes->items[i].host);
    qsort(hashes, routes->count, sizeof *hashes, compare_hashes);
    for (size_t i = 0; i < gazetteer->count && count < MOST_HOSTS; i++)
        if (!bsearch(&gazetteer->hashes[i], hashes, routes->count, sizeof *hashes, compare_hashes))
            hashes[count++] = gazetteer->hashes[i];
    free(gazetteer->hashes);
    *gazetteer = (struct gazetteer){hashes, count};
}

bool gazetteer_has(const struct gazetteer *gazetteer, struct ibid_span host)
{
    const uint64_t hash = ibid_hash_nocase(host);

    for (size_t i = 0; i < gazetteer->count; i++)
        if (gazetteer->hashes[i] == hash)
            return true;
    return false;
}

void gazetteer_free(struct gazetteer *gazetteer)
{
    free(gazetteer->hashes);
    *gazetteer = (struct gazetteer){0};
}
