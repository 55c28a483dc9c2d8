/* What a repository holds, in brief, whoever put it there. */
#ifndef FOSSIL_SERVICE_NATS_REPO_SUMMARY_H
#define FOSSIL_SERVICE_NATS_REPO_SUMMARY_H

#include "format/hash.h"

#include <ibid/log.h>

/* Zero it first. */
struct repo_summary {
    /* The same in two repositories that have the same public artifacts, unversioned files and table rows.
     * Clusters are left out, since serving a pull makes them. Empty until one has been made. */
    struct hash state;

    /* The check-in or other event that came last. */
    int64_t rid;
    struct hash uuid;

    /* The rest is private. */
    uint64_t stamp;
    bool is_settled;
};

/* Blocks, but opens the repository only if its files have changed. Takes no write lock. */
bool repo_summary_update(struct repo_summary *summary, const char *repository, bool with_unversioned,
                         struct ibid_error *error);

#endif
