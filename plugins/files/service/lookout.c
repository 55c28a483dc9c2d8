#include "lookout.h"

#include "../job/state.h"

#include <fcntl.h>
#include <sys/stat.h>

#define INTERVAL (3 * IBID_SECOND)

/* A job, since a disk may be slow to answer. */
static bool look(struct job *job, struct ibid_error *error)
{
    struct lookout *lookout = IBID_OWNER(job, struct lookout, job);
    struct statx status = {0};

    (void)error;
    statx(AT_FDCWD, lookout->path, 0, STATX_INO | STATX_BTIME, &status);
    lookout->found = (struct directory_identity){status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                                                 status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    return true;
}

static void done(struct job *job, const char *why)
{
    struct lookout *lookout = IBID_OWNER(job, struct lookout, job);
    const bool is_replaced =
        lookout->has_looked && memcmp(&lookout->known, &lookout->found, sizeof lookout->known) != 0;

    (void)why;
    if (lookout->files->stopped)
        return;
    lookout->has_looked = true;
    lookout->known = lookout->found;
    lookout->is_missing = !lookout->found.inode;
    ibid_timer_start(&lookout->timer, INTERVAL);
    if (is_replaced)
        lookout->replaced(lookout);
}

static void on_timer(void *context)
{
    static const struct job_type type = {.run = look, .done = done};
    struct lookout *lookout = context;
    struct ibid_error error;

    if (!job_start(&lookout->job, lookout->files, &type, &error))
        ibid_timer_start(&lookout->timer, INTERVAL);
}

void lookout_start(struct lookout *lookout, struct files *files, const char *path,
                   void (*replaced)(struct lookout *lookout))
{
    *lookout = (struct lookout){.files = files, .path = path, .replaced = replaced};
    ibid_timer_init(&lookout->timer, ibid_node_loop(files->node), on_timer, lookout);
    ibid_timer_start(&lookout->timer, 0);
}

void lookout_expect_new(struct lookout *lookout)
{
    if (!lookout->is_missing)
        return;
    lookout->is_missing = lookout->has_looked = false;
    if (ibid_timer_running(&lookout->timer))
        ibid_timer_start(&lookout->timer, 0);
}

void lookout_stop(struct lookout *lookout)
{
    ibid_timer_stop(&lookout->timer);
}
