/* Between the addresses that a client uses and those of the origin behind a pipeline. */
#ifndef HTTP_MAPPING_H
#define HTTP_MAPPING_H

#include "url.h"

#include <ibid/buffer.h>

struct mapping {
    struct url origin;
    struct ibid_span stripped; /* what the client's paths begin with and the origin's lack; no final slash */
};

/* Adds to `out` the origin's form of a target that the pipeline has matched. */
void mapping_write_target(const struct mapping *mapping, struct ibid_span target, struct ibid_buffer *out);

/* Adds to `out` the client's form of a Location, from an origin that was sent `host`. If it leads to the
 * origin it becomes a bare path, which is right whatever scheme and name the client used. */
void mapping_write_location(const struct mapping *mapping, struct ibid_span host, struct ibid_span location,
                            struct ibid_buffer *out);

#endif
