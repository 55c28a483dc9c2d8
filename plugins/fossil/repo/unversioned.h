/* Unversioned files: names with one content each and no history, of which the latest wins. */
#ifndef FOSSIL_REPO_UNVERSIONED_H
#define FOSSIL_REPO_UNVERSIONED_H

#include "repo/repo.h"

enum { MAX_UNVERSIONED_NAME = 4096 };

/* What is known of a file without its content. */
struct edition {
    int64_t mtime;    /* in Unix seconds */
    struct hash hash; /* "-" for a tombstone; empty if there is no such file */
    int64_t size;
};

static inline bool edition_is_tombstone(const struct edition *edition)
{
    return edition->hash.hex[0] == '-';
}

/* How ours stands to theirs, numbered as in Fossil. */
enum standing {
    STANDING_ABSENT,
    STANDING_OUTDATED,
    STANDING_EARLIER, /* with the same content */
    STANDING_SAME,
    STANDING_LATER, /* with the same content */
    STANDING_PREVAILS,
};

enum standing edition_compare(const struct edition *ours, const struct edition *theirs);

/* Whether it is a relative path in UTF-8 that is one word of a card and stays inside a folder. */
bool unversioned_is_name(struct ibid_span name);

struct edition unversioned_find(struct repo *repo, struct ibid_span name);

/* The names in byte order, with those of tombstones. */
struct query unversioned_names(struct repo *repo);

/* Equal in two repositories that have the same files at the same times, whatever their tombstones. */
struct hash unversioned_catalog_hash(struct repo *repo);

/* Adds the content to `out`. False, having added nothing, if it is too large or does not have its hash. */
bool unversioned_read(struct repo *repo, struct ibid_span name, struct ibid_buffer *out);

/* Stores a file or a tombstone in place of whatever has its name. The caller has checked all three. */
void unversioned_write(struct repo *repo, struct ibid_span name, const struct edition *edition,
                       struct ibid_span content);

void unversioned_set_time(struct repo *repo, struct ibid_span name, int64_t mtime);

#endif
