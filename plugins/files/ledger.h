/* What this node has put in a directory, so that it can tell its own files from those edited there. */
#ifndef FILES_LEDGER_H
#define FILES_LEDGER_H

#include "log.h"

#include <sys/stat.h>

/* Enough of a file's status to show that it has been written to. */
struct stamp {
    uint64_t size, seconds, nanoseconds;
};

/* One is written before its file is moved into place, when that may still be the one before, and one after.
 */
struct note {
    struct ibid_span path;
    struct digest record;
    struct stamp stamp;
    struct stamp stamp_before;
    bool is_placed;
};

struct ledger {
    struct log log;
    void *notes; /* a tree of <search.h> */
    size_t count;
    size_t written;
};

/* It must be closed even after a failure. */
bool ledger_open(struct ledger *ledger, const char *path, struct ibid_error *error);
void ledger_close(struct ledger *ledger);

/* NULL if there is none. It lasts until the path's next note. */
const struct note *ledger_find(const struct ledger *ledger, struct ibid_span path);

bool ledger_add(struct ledger *ledger, const struct note *note, struct ibid_error *error);

/* Makes it durable, and drops old notes if they are most of it. */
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
