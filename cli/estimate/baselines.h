/* What the same exchanges would cost without ibid. */
#ifndef CLI_ESTIMATE_BASELINES_H
#define CLI_ESTIMATE_BASELINES_H

#include "runtime/runtime.h"

enum way { WAY_IBID, WAY_ZSTD, WAY_GZIP, WAY_HTTP, WAYS };

/* Bytes in each direction, before TLS. */
struct cost {
    size_t request;
    size_t reply;
};

/* The last exchange, which is zstd's dictionary. A zeroed one is ready. */
struct baselines {
    struct ibid_buffer request;
    struct ibid_buffer reply;
};

/* Fills in every cost but ibid's. */
void baselines_measure(struct baselines *baselines, const struct message *request,
                       const struct message *reply, struct cost costs[WAYS]);
void baselines_free(struct baselines *baselines);

/* What gzip -6 makes of `body`. */
size_t gzip_size(struct ibid_span body);

/* Both directions, with their TLS 1.3 records. */
size_t cost_with_tls(struct cost cost);

#endif
