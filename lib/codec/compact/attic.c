#include "codec/compact/attic.h"

#include <sys/param.h>

/* It grows to hold some documents' worth of new text, so a chain that brings little pays little to search it.
 */
enum { DOCUMENTS_WORTH = 24, LEAST_ROOM = 2048, MOST_ROOM = 128 << 10 };

struct ibid_span attic_of(const struct document *base, uint64_t era)
{
    return base->attic && base->attic->era == era ? ibid_span(base->attic->text, base->attic->size)
                                                  : IBID_SPAN("");
}

struct attic *attic_extend(struct ibid_span old, struct ibid_span added, uint64_t era)
{
    const size_t room = MIN(MAX(MAX(DOCUMENTS_WORTH * added.size, old.size), LEAST_ROOM), MOST_ROOM);
    const size_t size = MIN(old.size + added.size, room);
    const size_t from_added = MIN(added.size, size);
    const size_t from_old = size - from_added;

    if (size == 0)
        return NULL;
    struct attic *attic = ibid_resize(NULL, 1, sizeof *attic + size);
    *attic = (struct attic){era, size};
    memcpy(attic->text, old.data + old.size - from_old, from_old);
    if (from_added)
        memcpy(attic->text + from_old, added.data + added.size - from_added, from_added);
    return attic;
}
