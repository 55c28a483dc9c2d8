#include "reserve.h"

#include <ibid/memory.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The most is room for a log file and for the pages that the cache holds. */
enum { MOST_BYTES = 2 << 20, DISK_SHARE = 16, STEPS = 32, LAST_STEPS = STEPS / 4 };

static uint64_t size_for(const struct statvfs *disk)
{
    return MIN(MOST_BYTES, (uint64_t)disk->f_blocks * disk->f_frsize / DISK_SHARE);
}

void reserve_init(struct reserve *reserve, const char *folder)
{
    *reserve = (struct reserve){.folder = folder, .path = ibid_format("%s/reserve", folder)};
    reserve->exists = access(reserve->path, F_OK) == 0;
}

void reserve_free(struct reserve *reserve)
{
    free(reserve->path);
}

void reserve_create(struct reserve *reserve)
{
    struct statvfs disk;

    if (!reserve->exists && statvfs(reserve->folder, &disk) == 0)
        reserve->exists = (uint64_t)disk.f_bavail * disk.f_frsize > 2 * size_for(&disk);
}

/* In steps, since an allocation that fails may take nothing. Returns 0 or an errno. */
static int allocate(const struct reserve *reserve, int steps)
{
    struct statvfs disk;
    const int file =
        statvfs(reserve->folder, &disk) == 0 ? open(reserve->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    int status = 0;

    if (file < 0)
        return errno;
    const off_t step = (off_t)(size_for(&disk) / STEPS);
    for (int i = 0; i < steps && !status; i++)
        status = fallocate(file, FALLOC_FL_KEEP_SIZE, i * step, step) == 0 ? 0 : errno;
    close(file);
    return status;
}

bool reserve_fill(struct reserve *reserve)
{
    if (!reserve->exists || reserve->is_whole)
        return true;
    const int status = allocate(reserve, STEPS);
    reserve->is_whole = !status || status == EOPNOTSUPP;
    return status != ENOSPC && status != EDQUOT;
}

void reserve_release(struct reserve *reserve)
{
    unlink(reserve->path);
    reserve->is_whole = false;
}

void reserve_release_most(struct reserve *reserve)
{
    reserve_release(reserve);
    if (reserve->exists)
        allocate(reserve, LAST_STEPS);
}
