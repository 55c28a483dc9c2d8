#include "known_hosts.h"

#include <ibid/hash.h>
#include <stdlib.h>

enum { MOST_HOSTS = 2 * MAX_ROUTES };

static int compare_hashes(const void *one, const void *other)
{
    const uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

    return (a > b) - (a < b);
}

void known_hosts_note(struct known_hosts *known, const struct paths *routes)
{
    uint64_t *hashes = ibid_resize(NULL, routes->count + known->count, sizeof *hashes);
    size_t count = routes->count;

    for (size_t i = 0; i < routes->count; i++)
        hashes[i] = ibid_hash_nocase(routes->items[i].host);
    qsort(hashes, routes->count, sizeof *hashes, compare_hashes);
    for (size_t i = 0; i < known->count && count < MOST_HOSTS; i++)
        if (!bsearch(&known->hashes[i], hashes, routes->count, sizeof *hashes, compare_hashes))
            hashes[count++] = known->hashes[i];
    free(known->hashes);
    *known = (struct known_hosts){hashes, count};
}

bool known_hosts_has(const struct known_hosts *known, struct ibid_span host)
{
    const uint64_t hash = ibid_hash_nocase(host);

    for (size_t i = 0; i < known->count; i++)
        if (known->hashes[i] == hash)
            return true;
    return false;
}

void known_hosts_free(struct known_hosts *known)
{
    free(known->hashes);
    *known = (struct known_hosts){0};
}
