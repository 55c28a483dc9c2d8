#include "overlay.h"

#include <ibid/list.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bytes of one write. Recovery makes about as many as the logs since the last checkpoint hold. */
struct extent {
    struct ibid_list in_file;
    off_t start, end;
    char bytes[];
};

struct overlay_file {
    struct ibid_list in_overlay;
    char *path;
    int original; /* on disk, or an empty stand-in for a file that is new */
    dev_t device;
    ino_t inode;
    off_t size;
    off_t original_size;      /* how much of the original is left after truncations */
    struct ibid_list extents; /* oldest first */
};

struct overlay {
    const char *directory;
    struct ibid_list files;
};

struct overlay *overlay_new(const char *directory)
{
    struct overlay *overlay = ibid_alloc(sizeof *overlay);

    overlay->directory = directory;
    ibid_list_init(&overlay->files);
    return overlay;
}

void overlay_free(struct overlay *overlay)
{
    if (!overlay)
        return;
    IBID_LIST_EACH (file, &overlay->files, struct overlay_file, in_overlay) {
        IBID_LIST_EACH (extent, &file->extents, struct extent, in_file)
            free(extent);
        close(file->original);
        free(file->path);
        free(file);
    }
    free(overlay);
}

bool overlay_covers(const struct overlay *overlay, const char *path)
{
    return overlay && ibid_span_starts_with(ibid_span_of(path), overlay->directory);
}

struct overlay_file *overlay_find(const struct overlay *overlay, int descriptor)
{
    struct stat details;

    if (!overlay || fstat(descriptor, &details) != 0)
        return NULL;
    IBID_LIST_EACH (file, &overlay->files, struct overlay_file, in_overlay)
        if (file->device == details.st_dev && file->inode == details.st_ino)
            return file;
    return NULL;
}

/* Takes over `original`, which may be a failed open. Then, or at any other failure, returns NULL. */
static struct overlay_file *add_file(struct overlay *overlay, const char *path, int original)
{
    struct stat details;

    if (original < 0)
        return NULL;
    if (fstat(original, &details) != 0) {
        close(original);
        return NULL;
    }
    struct overlay_file *file = ibid_alloc(sizeof *file);
    *file = (struct overlay_file){.path = ibid_copy(ibid_span_of(path)),
                                  .original = original,
                                  .device = details.st_dev,
                                  .inode = details.st_ino,
                                  .size = details.st_size,
                                  .original_size = details.st_size};
    ibid_list_init(&file->extents);
    ibid_list_append(&overlay->files, &file->in_overlay);
    return file;
}

/* NULL, with errno set, if there is none and it may not be made. */
static struct overlay_file *file_at(struct overlay *overlay, const char *path, bool may_create)
{
    IBID_LIST_EACH (file, &overlay->files, struct overlay_file, in_overlay)
        if (strcmp(file->path, path) == 0)
            return file;
    const int original = open(path, O_RDONLY | O_CLOEXEC);
    if (original < 0)
        return errno == ENOENT && may_create ? add_file(overlay, path, memfd_create("bdb", MFD_CLOEXEC))
                                             : NULL;
    struct overlay_file *adopted = overlay_find(overlay, original);
    if (!adopted)
        return add_file(overlay, path, original);
    close(original);
    return adopted;
}

struct overlay_file *overlay_adopt(struct overlay *overlay, int descriptor)
{
    struct overlay_file *file = overlay_find(overlay, descriptor);

    if (file)
        return file;
    char *alias = ibid_format("/proc/self/fd/%d", descriptor);
    file = add_file(overlay, "", open(alias, O_RDONLY | O_CLOEXEC));
    free(alias);
    return file;
}

int overlay_open(struct overlay *overlay, const char *path, int flags)
{
    const struct overlay_file *file = file_at(overlay, path, flags & O_CREAT);

    if (!file)
        return -1;
    /* Not dup, whose descriptors share an offset. */
    char *alias = ibid_format("/proc/self/fd/%d", file->original);
    const int descriptor = open(alias, O_RDONLY | O_CLOEXEC);
    free(alias);
    return descriptor;
}

ssize_t overlay_read(const struct overlay_file *file, void *bytes, size_t size, off_t start)
{
    const off_t end = start + (off_t)size;

    memset(bytes, 0, size);
    for (off_t at = start, stop = MIN(end, file->original_size); at < stop;) {
        const ssize_t got = pread(file->original, (char *)bytes + (at - start), (size_t)(stop - at), at);
        if (got <= 0)
            return got;
        at += got;
    }
    IBID_LIST_EACH (extent, &file->extents, struct extent, in_file) {
        const off_t from = MAX(start, extent->start), to = MIN(end, extent->end);
        if (from < to)
            memcpy((char *)bytes + (from - start), extent->bytes + (from - extent->start),
                   (size_t)(to - from));
    }
    return (ssize_t)size;
}

ssize_t overlay_write(struct overlay_file *file, int descriptor, const void *bytes, size_t size)
{
    const off_t end = lseek(descriptor, (off_t)size, SEEK_CUR);

    if (end < 0)
        return -1;
    struct extent *extent = ibid_alloc(sizeof *extent + size);
    extent->start = end - (off_t)size;
    extent->end = end;
    memcpy(extent->bytes, bytes, size);
    ibid_list_append(&file->extents, &extent->in_file);
    file->size = MAX(file->size, end);
    return (ssize_t)size;
}

void overlay_truncate(struct overlay_file *file, off_t size)
{
    IBID_LIST_EACH (extent, &file->extents, struct extent, in_file)
        extent->end = MIN(extent->end, size);
    file->original_size = MIN(file->original_size, size);
    file->size = size;
}

off_t overlay_size(const struct overlay_file *file)
{
    return file->size;
}
