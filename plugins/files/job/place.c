#include "place.h"

#include "old_versions.h"
#include "placing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* Drafts are made durable together, since once for each would take all day on flash. */
enum { BATCH_FILES = FILE_INDEX_BATCH, BATCH_BYTES = 64 << 20 };
#define NO_STAMP ((struct stamp){.size = UINT64_MAX})
#define LOCK_RETRY (100 * IBID_MILLISECOND)

struct draft_name {
    char text[24];
};

static struct draft_name draft_name(size_t number)
{
    struct draft_name name;

    snprintf(name.text, sizeof name.text, "%zu", number);
    return name;
}

bool placing_leave_out(const struct placing *placing, struct ibid_span path)
{
    return job_leave_out(placing->job, path,
                         errno == ELOOP || errno == ENOTDIR
                             ? "a file or a symbolic link is in the way of its directory"
                             : strerror(errno));
}

/* Looks again at the last moment, since the file may have been edited while its draft was written. */
static void move_into_place(struct placing *placing, size_t number)
{
    const struct record *record = &placing->drafts[number].version->record;
    struct stat status = {0};
    struct location location;

    placing_clear_above(placing, record->path);
    if (!location_open(placing->root_fd, record->path, true, &location)) {
        placing_leave_out(placing, record->path);
        return;
    }
    const bool moved =
        placing_make_way(placing, record, &location) &&
        renameat(placing->drafts_fd, draft_name(number).text, location.parent_fd, location.name) == 0;
    if (!moved)
        placing_leave_out(placing, record->path);
    else
        fstatat(location.parent_fd, location.name, &status, AT_SYMLINK_NOFOLLOW);
    close(location.parent_fd);
    if (!moved)
        return;
    file_index_set(&placing->index, record->path,
                   &(struct note){record_content_id(record), placing->drafts[number].stamp,
                                  change_stamp_of(&status), true});
    placing->placement->written++;
}

static bool sync_directory(const struct placing *placing)
{
    return syncfs(placing->root_fd) == 0 || ibid_fail(placing->error, "cannot write to %s: %s",
                                                      placing->placement->directory, strerror(errno));
}

/* A note must not say that a file is in place, or gone, before a power cut can no longer undo that. */
bool placing_save(struct placing *placing)
{
    return sync_directory(placing) && file_index_save(&placing->index, placing->error);
}

static bool flush_drafts(struct placing *placing)
{
    const bool saved = !placing->draft_count || placing_save(placing);

    for (size_t i = 0; saved && i < placing->draft_count; i++)
        move_into_place(placing, i);
    placing->draft_count = placing->draft_bytes = 0;
    return saved;
}

/* These four return why they could not, or NULL. */
static const char *read_chunk(struct placing *placing, const struct chunk *chunk)
{
    placing->bytes.size = 0;
    if (!job_goes_on(placing->job, placing->error))
        return placing->error->text;
    if (!space_has_chunk(placing->space, chunk))
        return "some of it is missing here and at the peer; it may need publishing again";
    if (!space_read_chunk(placing->space, chunk, &placing->bytes))
        return "what this node holds of it is damaged; trying again will fetch that afresh";
    return NULL;
}

static const char *fill_draft(struct placing *placing, const struct record *record, int fd,
                              struct stat *status)
{
    for (size_t i = 0; i < record->chunk_count; i++) {
        const char *why = read_chunk(placing, &record->chunks[i]);
        if (why)
            return why;
        const ssize_t written = write(fd, placing->bytes.data, placing->bytes.size);
        if (written != (ssize_t)placing->bytes.size)
            return strerror(written < 0 ? errno : ENOSPC);
    }
    /* A FAT card has no modes, and that is no reason to refuse the file. */
    fchmod(fd, record->mode);
    const bool stamped =
        futimens(fd, (struct timespec[]){record->modified, record->modified}) == 0 && fstat(fd, status) == 0;
    return stamped ? NULL : strerror(errno);
}

static const char *draft_file(struct placing *placing, const struct record *record, const char *name,
                              struct stat *status)
{
    const int fd = openat(placing->drafts_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const char *why = fd < 0 ? strerror(errno) : fill_draft(placing, record, fd, status);

    return fd >= 0 && close(fd) != 0 && !why ? strerror(errno) : why;
}

static const char *draft_link(struct placing *placing, const struct record *record, const char *name,
                              struct stat *status)
{
    const char *why =
        record->chunk_count == 1 ? read_chunk(placing, record->chunks) : "it is a malformed link";

    if (why)
        return why;
    if (!link_stays_inside(record->path, ibid_buffer_span(&placing->bytes)))
        return "it is a symbolic link that would lead out of the folder";
    ibid_buffer_add_byte(&placing->bytes, '\0');
    const bool made = symlinkat(placing->bytes.data, placing->drafts_fd, name) == 0 &&
                      fstatat(placing->drafts_fd, name, status, AT_SYMLINK_NOFOLLOW) == 0;
    return made ? NULL : strerror(errno);
}

static bool draft(struct placing *placing, const struct version *version, struct stamp replaces)
{
    const struct draft_name name = draft_name(placing->draft_count);
    struct stat status = {0};

    if (placing->drafts_fd < 0 && (mkdirat(placing->root_fd, DRAFTS_FOLDER, 0700) == 0 || errno == EEXIST))
        placing->drafts_fd =
            openat(placing->root_fd, DRAFTS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (placing->drafts_fd < 0)
        return ibid_fail(placing->error, "cannot write to %s: %s", placing->placement->directory,
                         strerror(errno));
    unlinkat(placing->drafts_fd, name.text, 0);
    const char *why = (version->record.kind == RECORD_LINK ? draft_link : draft_file)(
        placing, &version->record, name.text, &status);
    if (why) {
        unlinkat(placing->drafts_fd, name.text, 0);
        return job_goes_on(placing->job, placing->error) &&
               job_leave_out(placing->job, version->record.path, why);
    }
    placing->drafts[placing->draft_count++] = (struct draft){version, stamp_of(&status)};
    placing->draft_bytes += version->record.size;
    file_index_set(&placing->index, version->record.path,
                   &(struct note){record_content_id(&version->record), stamp_of(&status), replaces, false});
    return (placing->draft_count < BATCH_FILES && placing->draft_bytes < BATCH_BYTES) ||
           flush_drafts(placing);
}

/* An edit made here stands until a newer version comes. */
static bool place_file(struct placing *placing, const struct version *version)
{
    struct stat status;
    const enum finding finding = placing_look_for(placing, &version->record, &status);

    placing->placement->edited += finding == FOUND_EDITED_CURRENT;
    if (finding == FOUND_EDITED_CURRENT)
        job_say(placing->job, IBID_CHANNEL_NOTE, "%.*s was changed here, and is left as it is",
                IBID_SPAN_ARGS(version->record.path));
    if (finding == FOUND_CURRENT || finding == FOUND_EDITED_CURRENT) {
        placing->placement->unchanged++;
        return placing->index.unsaved_count < 2 * (size_t)FILE_INDEX_BATCH || placing_save(placing);
    }
    return draft(placing, version, finding == FOUND_OUR_OLD ? stamp_of(&status) : NO_STAMP);
}

/* Deletions go before files, to make way for one that was a directory. */
static bool place_all(struct placing *placing)
{
    if (!placing_open_directories(placing) || !placing_delete(placing))
        return false;
    IBID_LIST_EACH (version, &placing->space->versions, struct version, link)
        if (record_has_content(&version->record) &&
            !path_is_ignored(placing->placement->ignore, version->record.path) &&
            (!job_goes_on(placing->job, placing->error) || !place_file(placing, version)))
            return false;
    return flush_drafts(placing) && placing_close_directories(placing);
}

/* Those of a run that was killed, too. */
static void remove_drafts(int root_fd)
{
    const int fd = openat(root_fd, DRAFTS_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *drafts = fd < 0 ? NULL : ibid_allocated(fdopendir(fd));

    if (!drafts)
        return;
    for (const struct dirent *entry; (entry = readdir(drafts));)
        unlinkat(fd, entry->d_name, 0);
    closedir(drafts);
    unlinkat(root_fd, DRAFTS_FOLDER, AT_REMOVEDIR);
}

bool place(struct job *job, struct space *space, struct placement *placement, struct ibid_error *error)
{
    struct placing placing = {.job = job,
                              .space = space,
                              .placement = placement,
                              .error = error,
                              .root_fd = tree_make(placement->directory),
                              .drafts_fd = -1};
    bool placed = true;

    if (placing.root_fd < 0)
        return ibid_fail(error, "cannot write to %s: %s", placement->directory, strerror(errno));
    /* Two spaces may share a directory, but not its drafts. */
    while (placed && flock(placing.root_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        placed = job_sleep(job, LOCK_RETRY, error);
    char *directory = realpath(placement->directory, NULL);
    if (placed && !directory)
        placed = ibid_fail(error, "cannot find %s: %s", placement->directory, strerror(errno));
    if (placed) {
        placing.index = (struct file_index){
            .map = job->files->indexes, .id = file_index_id(&space->id, directory), .directory = directory};
        placing.drafts = ibid_resize(NULL, BATCH_FILES, sizeof *placing.drafts);
        placed = place_all(&placing);
        remove_drafts(placing.root_fd);
        old_versions_expire(placing.root_fd, &job->files->retention);
        /* Even with nothing written: a run that was killed may have left its last renames unsynced. */
        placing.error = placed ? error : &(struct ibid_error){0};
        placed &= placing_save(&placing);
    }
    free(directory);
    free(placing.drafts);
    file_index_close(&placing.index);
    ibid_buffer_free(&placing.bytes);
    ibid_buffer_free(&placing.directories);
    if (placing.drafts_fd >= 0)
        close(placing.drafts_fd);
    close(placing.root_fd);
    return placed;
}
