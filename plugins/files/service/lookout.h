/* Notices when a path comes to name another directory, as when a disk is mounted, which inotify does not
 * tell. All on the loop. */
#ifndef FILES_SERVICE_LOOKOUT_H
#define FILES_SERVICE_LOOKOUT_H

#include "../job/job.h"

/* Keep it inside its owner. Members are private but for the first. */
struct lookout {
    bool is_missing;

    struct files *files;
    const char *path;
    void (*replaced)(struct lookout *lookout);
    struct ibid_timer timer;
    struct job job;
    bool has_looked;
    struct directory_identity {
        uint64_t device_major, device_minor, inode;
        int64_t birth_seconds, birth_nanoseconds; /* since an inode is soon used again */
    } known, found;
};

/* `path` must last until it is stopped. */
void lookout_start(struct lookout *lookout, struct files *files, const char *path,
                   void (*replaced)(struct lookout *lookout));

/* If the directory was missing, this node has just made it, which is no news. */
void lookout_expect_new(struct lookout *lookout);

/* The service's jobs must have stopped. */
void lookout_stop(struct lookout *lookout);

#endif
