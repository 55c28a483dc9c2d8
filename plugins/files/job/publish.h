/* Brings the node's own space into step with a directory. */
#ifndef FILES_JOB_PUBLISH_H
#define FILES_JOB_PUBLISH_H

#include "job.h"

/* What a peer has said that it holds. */
struct holding {
    bool is_known;
    uint64_t changes; /* of the space, at that time */
};

struct publication {
    const char *name;
    const char *directory;
    struct readers readers;
    struct ibid_texts ignore;
    bool deletes;
    uint64_t settle;        /* a file changed more lately than this is left for next time */
    int watch_fd;           /* an inotify descriptor to which each directory is added, or -1 */
    struct holding holding; /* for a push, which brings it up to date */

    /* What came of it. */
    struct space *space;
    size_t changed;
    size_t deleted;
    size_t unchanged;
    bool is_news; /* some record is new */
    bool unsettled;
    bool unwatched;
};

/* A file that cannot be read, or changes meanwhile, is left out by name; false is for what stops it all. */
bool publish(struct job *job, struct publication *publication, struct ibid_error *error);

#endif
