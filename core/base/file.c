#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 4096 };

bool file_read(const char *path, size_t limit, struct ibid_buffer *out, struct ibid_error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const size_t start = out->size;
    ssize_t got = -1;

    while (fd >= 0 && out->size - start <= limit &&
           (got = read(fd, ibid_buffer_reserve(out, READ_SIZE), READ_SIZE)) > 0)
        out->size += (size_t)got;
    if (got < 0)
        ibid_fail(error, "cannot read %s: %s", path, strerror(errno));
    else if (got > 0)
        ibid_fail(error, "%s is larger than the limit of %zu bytes", path, limit);
    if (fd >= 0)
        close(fd);
    return got == 0;
}

bool descriptors_ran_short(void)
{
    return errno == EMFILE || errno == ENFILE;
}

bool folder_make(const char *path, struct ibid_error *error)
{
    char *partial = ibid_format("%s/", path);
    bool made = true;

    for (char *slash = strchr(partial + 1, '/'); made && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0700) != 0 && errno != EEXIST)
            made = ibid_fail(error, "cannot make the folder %s: %s", partial, strerror(errno));
        *slash = '/';
    }
    free(partial);
    return made;
}

bool path_sync(const char *path, struct ibid_error *error)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool synced =
        (fd >= 0 && fsync(fd) == 0) || ibid_fail(error, "cannot sync %s: %s", path, strerror(errno));

    if (fd >= 0)
        close(fd);
    return synced;
}
