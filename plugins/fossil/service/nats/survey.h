/* What a repository holds, in brief, whoever put it there. */
#ifndef FOSSIL_SERVICE_NATS_SURVEY_H
#define FOSSIL_SERVICE_NATS_SURVEY_H

#include "format/hash.h"

#include <ibid/log.h>

/* Zero it first. */
struct survey {
    /* The same in two repositories that have the same public artifacts, unversioned files and table rows.
     * Clusters are left out, since serving a pull makes them. Empty until a survey has succeeded. */
    struct hash state;

    /* The check-in or other event that came last. */
    int64_t rid;
    struct hash uuid;

    /* The rest is private. */
    uint64_t stamp;
    bool is_settled;
};

/* Blocks, but opens the repository only if its files have changed. Takes no write lock. */
bool survey_update(struct survey *survey, const char *repository, bool with_unversioned,
                   struct ibid_error *error);

#endif
