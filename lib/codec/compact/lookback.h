/* Text that earlier documents of a chain brought, kept in case it comes again after the base has lost it.
 * Both ends keep the same. It is never stored. */
#ifndef CODEC_COMPACT_LOOKBACK_H
#define CODEC_COMPACT_LOOKBACK_H

#include "codec/document.h"

struct lookback {
    uint64_t era;
    size_t size;
    char text[];
};

/* Empty if the base has none from this era. */
struct ibid_span lookback_of(const struct document *base, uint64_t era);

/* The next document's: `old` and then `added`, less the oldest if that is too much. NULL if it would be
 * empty; otherwise the caller frees it. */
struct lookback *lookback_extend(struct ibid_span old, struct ibid_span added, uint64_t era);

#endif
