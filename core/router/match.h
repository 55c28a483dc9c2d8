/* Which pipeline a request belongs to. */
#ifndef ROUTER_MATCH_H
#define ROUTER_MATCH_H

#include "config/config.h"

/* A request as pipelines see it. */
struct address {
    struct ibid_span host; /* without its port */
    uint64_t port;
    struct ibid_span path;
    const char *from; /* the previous hop, or NULL for a local client */
};

struct address address_of(const struct ibid_head *request, const char *from);

/* If `pattern` has IBID_ANY_PEER, sets `peer` to the part of `host` that stands in its place. */
bool host_matches(const char *pattern, struct ibid_span host, struct ibid_span *peer);

bool pipeline_matches(const struct pipeline_config *pipeline, const struct address *address);

/* Whether some origin could read a segment of `path` as "." or "..", however it is spelled. */
bool path_has_dot_segment(struct ibid_span path);

/* Whether `first` takes every request from `from` that the host, port and path of `second` would match. */
bool pipeline_covers(const struct pipeline_config *first, const struct pipeline_config *second,
                     const char *from);

#endif
