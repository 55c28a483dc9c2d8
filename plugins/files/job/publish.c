#include "publish.h"

#include "../format/chunker.h"
#include "progress.h"
#include "state.h"
#include "tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* File times move in steps, so a file written this lately could be written again without its time showing it.
 */
#define TIME_STEP (20 * IBID_MILLISECOND)

struct scan {
    struct job *job;
    struct publication *publication;
    struct space *space;
    struct ibid_error *error;
    struct stat own_state[2]; /* the node's and the library's folders, which hold keys */
    struct ibid_buffer path;
    struct ibid_buffer bytes;
    struct ibid_buffer chunks;
    bool incomplete; /* some directory could not be read, so an absence proves nothing */
    struct progress progress;
    uint64_t bytes_read;
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * IBID_SECOND + (uint64_t)time.tv_nsec);
}

static int64_t calendar_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}

static bool leave_out(const struct scan *scan, const char *why)
{
    return job_leave_out(scan->job, ibid_buffer_span(&scan->path), why);
}

/* Its time is later than its predecessor's even if the clock has gone back. */
static bool sign(struct scan *scan, struct record record)
{
    const struct version *old = space_version(scan->space, record.path);
    struct ibid_buffer bytes = {0};

    record.space = scan->space->id;
    record.readers = scan->publication->readers;
    record.signed_at = MAX((uint64_t)MAX(calendar_now(), 0) / IBID_MILLISECOND, MAX(scan->space->latest, 1));
    if (old && record.signed_at <= old->record.signed_at)
        record.signed_at = old->record.signed_at + 1;
    record_write(&record, &scan->job->files->library.own, &bytes);
    const bool added = space_add_record(scan->space, ibid_buffer_span(&bytes), scan->error);
    ibid_buffer_free(&bytes);
    return added;
}

/* Sets `why` if it is the file that fails. */
static bool store_chunks(struct scan *scan, int fd, uint64_t size, const char **why)
{
    const size_t average = chunker_average(size);
    const size_t largest = chunker_largest(average);
    struct ibid_buffer *bytes = &scan->bytes;

    bytes->size = scan->chunks.size = 0;
    for (uint64_t unread = size; unread || bytes->size;) {
        while (unread && bytes->size < largest) {
            const size_t wanted = (size_t)MIN(unread, largest - bytes->size);
            const ssize_t got = read(fd, ibid_buffer_reserve(bytes, wanted), wanted);
            if (got <= 0) {
                *why = got < 0 ? strerror(errno) : "it changed while being read";
                return true;
            }
            bytes->size += (size_t)got;
            unread -= (uint64_t)got;
        }
        const struct ibid_span piece = ibid_span(bytes->data, chunker_cut(ibid_buffer_span(bytes), average));
        const struct chunk chunk = chunk_of(piece);
        if (!job_goes_on(scan->job, scan->error) || !space_add_chunk(scan->space, &chunk, piece, scan->error))
            return false;
        ibid_buffer_add(&scan->chunks, ibid_span(&chunk, sizeof chunk));
        ibid_buffer_drop(bytes, piece.size);
        progress_note(&scan->progress, scan->bytes_read += piece.size, 0);
    }
    return true;
}

static bool read_file(struct scan *scan, int fd)
{
    struct stat before, after;
    const char *why = NULL;

    if (fstat(fd, &before) != 0 || !S_ISREG(before.st_mode))
        return leave_out(scan, "it changed while being read");
    if (!store_chunks(scan, fd, (uint64_t)before.st_size, &why))
        return ibid_fail(scan->error, "%.*s: %s", IBID_SPAN_ARGS(ibid_buffer_span(&scan->path)),
                         scan->error->text);
    if (!why && (fstat(fd, &after) != 0 || after.st_size != before.st_size ||
                 nanoseconds(after.st_mtim) != nanoseconds(before.st_mtim)))
        why = "it changed while being read";
    if (why)
        return leave_out(scan, why);
    scan->publication->changed++;
    return sign(scan, (struct record){.path = ibid_buffer_span(&scan->path),
                                      .mode = before.st_mode & 0777,
                                      .modified = before.st_mtim,
                                      .chunks = (const struct chunk *)scan->chunks.data,
                                      .chunk_count = scan->chunks.size / sizeof(struct chunk)});
}

static bool is_unchanged(const struct scan *scan, const struct record *record, const struct stat *status)
{
    return !record->is_deletion && record->size == (uint64_t)status->st_size &&
           record->mode == (status->st_mode & 0777) &&
           nanoseconds(record->modified) == nanoseconds(status->st_mtim) &&
           space_has_content(scan->space, record);
}

static bool visit_file(struct scan *scan, int directory_fd, const char *name, const struct stat *status)
{
    struct publication *publication = scan->publication;
    const struct version *old = space_version(scan->space, ibid_buffer_span(&scan->path));
    const uint64_t age = (uint64_t)(calendar_now() - nanoseconds(status->st_mtim));

    if (old && is_unchanged(scan, &old->record, status)) {
        publication->unchanged++;
        return true;
    }
    if (age < publication->settle) {
        publication->unsettled = true;
        return true;
    }
    if ((uint64_t)status->st_size > MAX_FILE_SIZE)
        return leave_out(scan, "it is larger than the limit of 128 GiB");
    if (age < TIME_STEP && !job_sleep(scan->job, TIME_STEP - age, scan->error))
        return false;
    const int fd = openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return leave_out(scan, strerror(errno));
    const bool went_on = read_file(scan, fd);
    close(fd);
    return went_on;
}

static bool sign_deletion(struct scan *scan, struct ibid_span path, bool is_displaced)
{
    scan->publication->deleted += !is_displaced;
    return sign(scan, (struct record){.path = path, .is_deletion = true, .is_displaced = is_displaced});
}

/* A file and a directory of one name could never both be placed, so the record of the file has to go. */
static bool make_way_for_directory(struct scan *scan, struct ibid_span path)
{
    const struct version *old = space_version(scan->space, path);

    return !old || old->record.is_deletion || sign_deletion(scan, path, !scan->publication->deletes);
}

static bool is_own_state(const struct scan *scan, const struct stat *status)
{
    for (size_t i = 0; i < IBID_COUNT_OF(scan->own_state); i++)
        if (status->st_dev == scan->own_state[i].st_dev && status->st_ino == scan->own_state[i].st_ino)
            return true;
    return false;
}

static bool visit_directory(struct scan *scan, int fd, unsigned depth);

static bool visit(struct scan *scan, int directory_fd, const char *name, unsigned depth)
{
    const struct ibid_span path = ibid_buffer_span(&scan->path);
    struct stat status;

    if (strcasecmp(name, DRAFTS_FOLDER) == 0 || path_is_ignored(scan->publication->ignore, path))
        return true;
    const bool exists = fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno == ENOENT)
        return true;
    if (!exists || path.size > MAX_PATH_SIZE || depth == MAX_DEPTH) {
        scan->incomplete = true;
        return leave_out(scan, exists ? "its path is longer than 4000 bytes or 128 names" : strerror(errno));
    }
    if (S_ISDIR(status.st_mode))
        return is_own_state(scan, &status) ||
               (make_way_for_directory(scan, path) &&
                visit_directory(scan,
                                openat(directory_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                                depth + 1));
    if (!S_ISREG(status.st_mode)) {
        job_say(scan->job, IBID_CHANNEL_NOTE, "%.*s is skipped, since it is not a regular file",
                IBID_SPAN_ARGS(path));
        return true;
    }
    const bool went_on = visit_file(scan, directory_fd, name, &status);
    struct version *version = space_version(scan->space, path);
    if (version)
        version->seen = true;
    return went_on;
}

static void watch(struct publication *publication, int fd)
{
    enum {
        EVENTS = IN_CLOSE_WRITE | IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF |
                 IN_MOVE_SELF
    };
    char *path = ibid_format("/proc/self/fd/%d", fd);

    publication->unwatched |=
        publication->watch_fd >= 0 && inotify_add_watch(publication->watch_fd, path, EVENTS) < 0;
    free(path);
}

/* Takes over `fd`, which is -1 if it could not be opened. */
static bool visit_directory(struct scan *scan, int fd, unsigned depth)
{
    DIR *directory = fd < 0 ? NULL : ibid_allocated(fdopendir(fd));
    const size_t path_size = scan->path.size;
    bool went_on = true;

    if (directory)
        watch(scan->publication, fd);
    for (const struct dirent *entry; directory && went_on && (errno = 0, entry = readdir(directory));
         scan->path.size = path_size) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        ibid_buffer_add(&scan->path, ibid_span("/", path_size > 0));
        ibid_buffer_add(&scan->path, ibid_span_of(entry->d_name));
        went_on = job_goes_on(scan->job, scan->error) && visit(scan, fd, entry->d_name, depth);
    }
    if (went_on && errno)
        scan->incomplete = leave_out(scan, strerror(errno));
    if (directory)
        closedir(directory);
    return went_on;
}

static bool is_below_a_file(const struct space *space, struct ibid_span path)
{
    for (const char *slash; (slash = memrchr(path.data, '/', path.size));) {
        path = ibid_span_between(path.data, slash);
        const struct version *above = space_version(space, path);
        if (above && above->seen && !above->record.is_deletion)
            return true;
    }
    return false;
}

/* Records deletions, and signs again what has other readers than are now wanted, whether or not its file is
 * there. */
static bool revise(struct scan *scan)
{
    struct publication *publication = scan->publication;

    /* What is signed here goes to the end of the list, and needs nothing more when it is reached. */
    IBID_LIST_EACH (version, &scan->space->versions, struct version, link) {
        const struct record *record = &version->record;
        const bool is_missing = !version->seen && !record->is_deletion;
        const bool is_gone = is_missing && publication->deletes && !scan->incomplete &&
                             !path_is_ignored(publication->ignore, record->path);
        const bool is_displaced = is_missing && !is_gone && is_below_a_file(scan->space, record->path);
        if (!is_gone && !is_displaced && readers_equal(&record->readers, &publication->readers))
            continue;
        if (!job_goes_on(scan->job, scan->error) ||
            !(is_gone || is_displaced ? sign_deletion(scan, record->path, is_displaced)
                                      : sign(scan, *record)))
            return false;
    }
    return true;
}

bool publish(struct job *job, struct publication *publication, struct ibid_error *error)
{
    struct library *library = &job->files->library;
    struct scan scan = {
        .job = job, .publication = publication, .error = error, .progress = progress_begin(job, "reading")};
    const int fd = open(publication->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat top;
    uint64_t reclaimed;

    if (fd < 0)
        return ibid_fail(error, "cannot read %s: %s", publication->directory, strerror(errno));
    stat(ibid_node_state_dir(job->files->node), &scan.own_state[0]);
    stat(library->folder, &scan.own_state[1]);
    if (fstat(fd, &top) == 0 && is_own_state(&scan, &top)) {
        close(fd);
        return ibid_fail(error, "cannot publish %s, since it holds this node's state and secret key",
                         publication->directory);
    }
    scan.space = publication->space = library_get(library, &library->own.account, publication->name, error);
    if (!scan.space || !job_claim(job, scan.space, error)) {
        close(fd);
        return false;
    }
    IBID_LIST_EACH (version, &scan.space->versions, struct version, link)
        version->seen = false;
    const uint64_t changes = scan.space->changes;
    const bool published =
        visit_directory(&scan, fd, 0) && revise(&scan) && space_save(scan.space, false, &reclaimed, error);
    publication->is_news = scan.space->changes != changes;
    space_release(scan.space);
    ibid_buffer_free(&scan.path);
    ibid_buffer_free(&scan.bytes);
    ibid_buffer_free(&scan.chunks);
    return published;
}
