#include "mount_watch.h"

#include "../job/state.h"

#include <fcntl.h>
#include <sys/stat.h>

#define INTERVAL (3 * IBID_SECOND)

/* A job, since a disk may be slow to answer. */
static bool look(struct job *job, struct ibid_error *error)
{
    struct mount_watch *watch = IBID_OWNER(job, struct mount_watch, job);
    struct statx status = {0};

    (void)error;
    statx(AT_FDCWD, watch->path, 0, STATX_INO | STATX_BTIME, &status);
    watch->found = (struct directory_identity){status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                                               status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    return true;
}

static void done(struct job *job, const char *why)
{
    struct mount_watch *watch = IBID_OWNER(job, struct mount_watch, job);
    const bool is_replaced =
        watch->has_looked && memcmp(&watch->known, &watch->found, sizeof watch->known) != 0;

    (void)why;
    if (watch->files->stopped)
        return;
    watch->has_looked = true;
    watch->known = watch->found;
    watch->is_missing = !watch->found.inode;
    ibid_timer_start(&watch->timer, INTERVAL);
    if (is_replaced)
        watch->replaced(watch);
}

static void on_timer(void *context)
{
    static const struct job_type type = {.run = look, .done = done};
    struct mount_watch *watch = context;
    struct ibid_error error;

    if (!job_start(&watch->job, watch->files, &type, &error))
        ibid_timer_start(&watch->timer, INTERVAL);
}

void mount_watch_start(struct mount_watch *watch, struct files *files, const char *path,
                       void (*replaced)(struct mount_watch *watch))
{
    *watch = (struct mount_watch){.files = files, .path = path, .replaced = replaced};
    ibid_timer_init(&watch->timer, ibid_node_loop(files->node), on_timer, watch);
    ibid_timer_start(&watch->timer, 0);
}

void mount_watch_expect_new(struct mount_watch *watch)
{
    if (!watch->is_missing)
        return;
    watch->is_missing = watch->has_looked = false;
    if (ibid_timer_running(&watch->timer))
        ibid_timer_start(&watch->timer, 0);
}

void mount_watch_stop(struct mount_watch *watch)
{
    ibid_timer_stop(&watch->timer);
}
