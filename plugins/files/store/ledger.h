/* What this node has put in a directory, so that it can tell its own files from those edited there. */
#ifndef FILES_STORE_LEDGER_H
#define FILES_STORE_LEDGER_H

#include "../format/cid.h"

#include <ibid/map.h>
#include <sys/stat.h>

/* Enough of a file's status to show that it has been written to. */
struct stamp {
    uint64_t size, seconds, nanoseconds;
};

/* One is written before its file is moved into place, when that may still be the one before, and one after.
 */
struct note {
    struct digest content; /* of what the record says of the file, which signing it again does not change */
    struct stamp stamp;
    struct stamp stamp_before;
    bool is_placed;
};

/* Set the first three, and zero the rest. */
struct ledger {
    struct ibid_map *map;
    struct digest id; /* of the space and the directory */
    const char *directory;

    struct ibid_buffer unsaved; /* texts: a key, a value, a key... */
    size_t unsaved_count;
    bool has_failed;
    struct ibid_error failure;
};

/* Drops what was not saved. */
void ledger_close(struct ledger *ledger);

/* Gives the last note that was saved. False if there is none, or if it cannot be read, in which case the next
 * save fails. */
bool ledger_find(struct ledger *ledger, struct ibid_span path, struct note *note);

/* A NULL note forgets the path. */
void ledger_set(struct ledger *ledger, struct ibid_span path, const struct note *note);

/* Makes durable what was set. For want of room, it forgets other directories that no longer exist. */
bool ledger_save(struct ledger *ledger, struct ibid_error *error);

static inline struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){(uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
                          (uint64_t)status->st_mtim.tv_nsec};
}

static inline bool stamps_equal(struct stamp a, struct stamp b)
{
    return a.size == b.size && a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

#endif
