#include "log.h"

#include "record.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAGIC "ibid files log 1\n"

struct header {
    uint32_t kind; /* little-endian, like the size */
    uint32_t size;
    struct digest digest;
};

static bool fail(const struct log *log, const char *verb, struct ibid_error *error)
{
    return ibid_fail(error, "cannot %s %s: %s", verb, log->path, strerror(errno));
}

static bool append(struct log *log, struct ibid_span first, struct ibid_span second, struct ibid_error *error)
{
    const struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
    const ssize_t written = pwritev(log->fd, parts, 2, (off_t)log->size);

    if (written == (ssize_t)(first.size + second.size)) {
        log->size += (uint64_t)written;
        return true;
    }
    errno = written < 0 ? errno : ENOSPC;
    fail(log, "write", error);
    if (ftruncate(log->fd, (off_t)log->size) != 0)
        fail(log, "write", error);
    return false;
}

/* Leaves `log->size` at the end of the last entry that is whole. False if the disk fails to give a header,
 * which must not be taken for the log's end. */
static bool visit_entries(struct log *log, uint64_t file_size, log_visitor *visit, void *context)
{
    struct ibid_buffer bytes = {0};
    ssize_t got;

    for (struct header header;
         (got = pread(log->fd, &header, sizeof header, (off_t)log->size)) == sizeof header; bytes.size = 0) {
        const uint32_t kind = le32toh(header.kind);
        const struct place place = {header.digest, log->size + sizeof header, le32toh(header.size)};
        if (kind < ENTRY_SPACE || kind > ENTRY_NOTE || place.size > MAX_BLOB_SIZE ||
            place.offset + place.size > file_size)
            break;
        if (kind == ENTRY_CHUNK || log_read(log, &place, &bytes))
            visit(context, (enum entry_kind)kind, &place, ibid_buffer_span(&bytes));
        log->size = place.offset + place.size;
    }
    ibid_buffer_free(&bytes);
    return got >= 0;
}

bool log_open(struct log *log, const char *path, log_visitor *visit, void *context, struct ibid_error *error)
{
    char magic[sizeof MAGIC] = "";
    struct stat status;

    *log = (struct log){.path = ibid_copy(ibid_span_of(path)),
                        .fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    if (log->fd < 0 || fstat(log->fd, &status) != 0 || pread(log->fd, magic, strlen(MAGIC), 0) < 0)
        return fail(log, "open", error);
    if ((size_t)status.st_size < strlen(MAGIC))
        return append(log, IBID_SPAN(MAGIC), IBID_SPAN(""), error);
    if (strcmp(magic, MAGIC) != 0)
        return ibid_fail(
            error, "%s is damaged or from a later ibid; move it away to start that folder afresh", path);
    log->size = strlen(MAGIC);
    if (!visit_entries(log, (uint64_t)status.st_size, visit, context))
        return fail(log, "read", error);
    if (log->size == (uint64_t)status.st_size)
        return true;
    ibid_log(IBID_WARNING, "%s ends in an unfinished or damaged entry, which is dropped with all after it",
             path);
    return ftruncate(log->fd, (off_t)log->size) == 0 || fail(log, "write", error);
}

void log_close(struct log *log)
{
    if (log->path && log->fd >= 0)
        close(log->fd);
    free(log->path);
    *log = (struct log){0};
}

bool log_add(struct log *log, enum entry_kind kind, struct ibid_span bytes, struct place *place,
             struct ibid_error *error)
{
    const struct header header = {htole32(kind), htole32((uint32_t)bytes.size), place->digest};

    if (bytes.size > MAX_BLOB_SIZE)
        return ibid_fail(error, "cannot write %s: an entry is over %d MiB", log->path, MAX_BLOB_SIZE >> 20);
    place->offset = log->size + sizeof header;
    place->size = (uint32_t)bytes.size;
    return append(log, ibid_span(&header, sizeof header), bytes, error);
}

bool log_read(const struct log *log, const struct place *place, struct ibid_buffer *out)
{
    char *bytes = ibid_buffer_reserve(out, place->size);

    if (pread(log->fd, bytes, place->size, (off_t)place->offset) != (ssize_t)place->size)
        return false;
    const struct digest digest = digest_of(ibid_span(bytes, place->size));
    out->size += digests_equal(&digest, &place->digest) ? place->size : 0;
    return digests_equal(&digest, &place->digest);
}

/* Its folder too, in case the file is new. */
bool log_sync(const struct log *log, struct ibid_error *error)
{
    char *path = ibid_copy(ibid_span_of(log->path));
    const int folder_fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool synced =
        (folder_fd >= 0 && fdatasync(log->fd) == 0 && fsync(folder_fd) == 0) || fail(log, "write", error);

    if (folder_fd >= 0)
        close(folder_fd);
    free(path);
    return synced;
}

bool log_begin_successor(const struct log *log, struct log *successor, struct ibid_error *error)
{
    *successor = (struct log){.path = ibid_format("%s.next", log->path)};
    successor->fd = open(successor->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return successor->fd >= 0 ? append(successor, IBID_SPAN(MAGIC), IBID_SPAN(""), error)
                              : fail(successor, "open", error);
}

bool log_end_successor(struct log *log, struct log *successor, bool complete, struct ibid_error *error)
{
    complete = complete && log_sync(successor, error) &&
               (rename(successor->path, log->path) == 0 || fail(log, "replace", error));
    if (complete) {
        const int old_fd = log->fd;
        log->fd = successor->fd;
        log->size = successor->size;
        successor->fd = old_fd;
    } else {
        unlink(successor->path);
    }
    log_close(successor);
    return complete;
}
