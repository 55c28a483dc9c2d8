#include "place.h"

#include "../format/wire.h"
#include "../store/ledger.h"
#include "state.h"
#include "tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* Drafts are made durable together, since once for each would take all day on flash. */
enum { BATCH_FILES = 2048, BATCH_BYTES = 64 << 20 };
#define NO_STAMP ((struct stamp){.size = UINT64_MAX})
#define LOCK_RETRY (100 * IBID_MILLISECOND)

struct placing {
    struct job *job;
    struct space *space;
    struct placement *placement;
    struct ibid_error *error;
    struct ledger ledger;
    int root_fd;
    int drafts_fd; /* -1 until one is needed */
    struct ibid_buffer bytes;
    struct draft {
        const struct version *version;
        struct stamp stamp;
    } * drafts; /* room for BATCH_FILES */
    size_t draft_count;
    uint64_t draft_bytes;
};

enum finding { FOUND_NOTHING, FOUND_CURRENT, FOUND_OUR_OLD, FOUND_EDITED_CURRENT, FOUND_FOREIGN };

struct draft_name {
    char text[24];
};

static struct draft_name draft_name(size_t number)
{
    struct draft_name name;

    snprintf(name.text, sizeof name.text, "%zu", number);
    return name;
}

static bool leave_out(const struct placing *placing, const struct version *version)
{
    return job_leave_out(placing->job, version->record.path,
                         errno == ELOOP || errno == ENOTDIR
                             ? "a file or a symbolic link is in the way of its directory"
                             : strerror(errno));
}

static struct digest content_id(const struct record *record)
{
    struct ibid_buffer content = {0};

    put_number(&content, record->is_deletion);
    put_number(&content, record->mode);
    put_number(&content, (uint64_t)record->modified.tv_sec);
    put_number(&content, (uint64_t)record->modified.tv_nsec);
    put_bytes(&content, record->chunks, record->chunk_count * sizeof *record->chunks);
    const struct digest id = digest_of(ibid_buffer_span(&content));
    ibid_buffer_free(&content);
    return id;
}

static enum finding look(struct placing *placing, const struct version *version, const struct spot *spot,
                         struct stat *status)
{
    struct note note;

    if (fstatat(spot->parent_fd, spot->name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? FOUND_NOTHING : FOUND_FOREIGN;
    if (!S_ISREG(status->st_mode) || !ledger_find(&placing->ledger, version->record.path, &note))
        return FOUND_FOREIGN;
    const struct digest content = content_id(&version->record);
    const bool is_current = digests_equal(&note.content, &content);
    if (stamps_equal(note.stamp_before, stamp_of(status)))
        return FOUND_OUR_OLD;
    /* Until a draft is known to be in place, a file with its size and time may be someone else's. */
    if (stamps_equal(note.stamp, stamp_of(status)))
        return !is_current ? FOUND_OUR_OLD : note.is_placed ? FOUND_CURRENT : FOUND_FOREIGN;
    return is_current && note.is_placed ? FOUND_EDITED_CURRENT : FOUND_FOREIGN;
}

static bool has_content(struct placing *placing, const struct record *record, const struct spot *spot,
                        const struct stat *status)
{
    const bool could = S_ISREG(status->st_mode) && (uint64_t)status->st_size == record->size;
    const int fd =
        could ? openat(spot->parent_fd, spot->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    bool same = fd >= 0;

    placing->bytes.size = 0;
    for (size_t i = 0; same && i < record->chunk_count; i++) {
        const size_t size = chunk_size(&record->chunks[i]);
        char *bytes = ibid_buffer_reserve(&placing->bytes, size);
        same = read(fd, bytes, size) == (ssize_t)size;
        const struct digest digest = digest_of(ibid_span(bytes, same ? size : 0));
        same = digests_equal(&digest, &record->chunks[i].digest);
    }
    if (fd >= 0)
        close(fd);
    return same;
}

static bool keep_copy(struct placing *placing, struct ibid_span path, const struct spot *spot,
                      const char *why)
{
    char kept[NAME_MAX + 1];

    if (!spot_keep_copy(spot, kept))
        return false;
    placing->placement->kept++;
    job_say(placing->job, IBID_CHANNEL_NOTE, "%.*s %s; that version is kept beside it as %s",
            IBID_SPAN_ARGS(path), why, kept);
    return true;
}

/* Moves aside a file that the folder no longer has, if `path` needs a directory of that name. */
static void clear_way(struct placing *placing, struct ibid_span path)
{
    struct stat status;
    struct spot spot;

    for (const char *slash; (slash = memrchr(path.data, '/', path.size));) {
        path = ibid_span_between(path.data, slash);
        const struct version *above = space_version(placing->space, path);
        if (!above || !above->record.is_deletion || !spot_open(placing->root_fd, path, false, &spot))
            continue;
        if (fstatat(spot.parent_fd, spot.name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
            keep_copy(placing, path, &spot, "was a file");
        close(spot.parent_fd);
    }
}

/* Looks again at the last moment, since the file may have been edited while its draft was written. */
static void move_into_place(struct placing *placing, size_t number)
{
    const struct version *version = placing->drafts[number].version;
    struct stat status = {0};
    struct spot spot;

    clear_way(placing, version->record.path);
    if (!spot_open(placing->root_fd, version->record.path, true, &spot)) {
        leave_out(placing, version);
        return;
    }
    const enum finding finding = look(placing, version, &spot, &status);
    const bool is_precious =
        finding == FOUND_FOREIGN && !has_content(placing, &version->record, &spot, &status);
    const char *why = S_ISDIR(status.st_mode) ? "was a directory" : "was changed here";
    const bool moved = (!is_precious || keep_copy(placing, version->record.path, &spot, why)) &&
                       renameat(placing->drafts_fd, draft_name(number).text, spot.parent_fd, spot.name) == 0;
    if (!moved)
        leave_out(placing, version);
    close(spot.parent_fd);
    if (!moved)
        return;
    ledger_set(&placing->ledger, version->record.path,
               &(struct note){content_id(&version->record), placing->drafts[number].stamp, NO_STAMP, true});
    placing->placement->written++;
}

static bool sync_directory(const struct placing *placing)
{
    return syncfs(placing->root_fd) == 0 || ibid_fail(placing->error, "cannot write to %s: %s",
                                                      placing->placement->directory, strerror(errno));
}

/* A note must not say that a file is in place, or gone, before a power cut can no longer undo that. */
static bool save(struct placing *placing)
{
    return sync_directory(placing) && ledger_save(&placing->ledger, placing->error);
}

static bool flush_drafts(struct placing *placing)
{
    const bool saved = !placing->draft_count || save(placing);

    for (size_t i = 0; saved && i < placing->draft_count; i++)
        move_into_place(placing, i);
    placing->draft_count = placing->draft_bytes = 0;
    return saved;
}

/* Returns why it could not, or NULL. */
static const char *fill_draft(struct placing *placing, const struct record *record, int fd,
                              struct stat *status)
{
    for (size_t i = 0; i < record->chunk_count; i++) {
        placing->bytes.size = 0;
        if (!job_goes_on(placing->job, placing->error))
            return placing->error->text;
        if (!space_has_chunk(placing->space, &record->chunks[i]))
            return "some of it is missing here and at the peer; it may need publishing again";
        if (!space_read_chunk(placing->space, &record->chunks[i], &placing->bytes))
            return "what this node holds of it is damaged; trying again will fetch that afresh";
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
    const int fd = openat(placing->drafts_fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const char *why = fd < 0 ? strerror(errno) : fill_draft(placing, &version->record, fd, &status);
    if (fd >= 0 && close(fd) != 0 && !why)
        why = strerror(errno);
    if (why) {
        unlinkat(placing->drafts_fd, name.text, 0);
        return job_goes_on(placing->job, placing->error) &&
               job_leave_out(placing->job, version->record.path, why);
    }
    placing->drafts[placing->draft_count++] = (struct draft){version, stamp_of(&status)};
    placing->draft_bytes += version->record.size;
    ledger_set(&placing->ledger, version->record.path,
               &(struct note){content_id(&version->record), stamp_of(&status), replaces, false});
    return (placing->draft_count < BATCH_FILES && placing->draft_bytes < BATCH_BYTES) ||
           flush_drafts(placing);
}

static enum finding look_for(struct placing *placing, const struct version *version, struct stat *status)
{
    struct spot spot;

    if (!spot_open(placing->root_fd, version->record.path, false, &spot))
        return FOUND_NOTHING;
    const enum finding finding = look(placing, version, &spot, status);
    close(spot.parent_fd);
    return finding;
}

/* An edit made here stands until a newer version comes. */
static bool place_file(struct placing *placing, const struct version *version)
{
    struct stat status;
    const enum finding finding = look_for(placing, version, &status);

    if (finding == FOUND_EDITED_CURRENT)
        job_say(placing->job, IBID_CHANNEL_NOTE, "%.*s was changed here, and is left as it is",
                IBID_SPAN_ARGS(version->record.path));
    if (finding == FOUND_CURRENT || finding == FOUND_EDITED_CURRENT) {
        placing->placement->unchanged++;
        return true;
    }
    return draft(placing, version, finding == FOUND_OUR_OLD ? stamp_of(&status) : NO_STAMP);
}

/* Only a file that this node put there, and that nobody has touched since, is removed. */
static bool place_deletion(struct placing *placing, const struct version *version)
{
    struct stat status;
    struct spot spot;

    if (!spot_open(placing->root_fd, version->record.path, false, &spot))
        return true;
    if (look(placing, version, &spot, &status) == FOUND_OUR_OLD) {
        if (unlinkat(spot.parent_fd, spot.name, 0) == 0) {
            placing->placement->deleted++;
            ledger_set(&placing->ledger, version->record.path, NULL);
        } else {
            leave_out(placing, version);
        }
        tree_prune(placing->root_fd, version->record.path);
    }
    close(spot.parent_fd);
    return true;
}

/* Deletions go first, to make way for a file that has become a directory or the reverse. */
static bool place_all(struct placing *placing)
{
    const struct placement *placement = placing->placement;

    for (int deleting = placement->deletes; deleting >= 0; deleting--)
        IBID_LIST_EACH (version, &placing->space->versions, struct version, link)
            if (version->record.is_deletion == deleting && !version->record.is_displaced &&
                !path_is_ignored(placement->ignore, version->record.path) &&
                (!job_goes_on(placing->job, placing->error) ||
                 !(deleting ? place_deletion : place_file)(placing, version)))
                return false;
    return flush_drafts(placing);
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

static struct digest ledger_id(const struct space *space, const char *directory)
{
    struct ibid_buffer both = {0};

    ibid_buffer_add(&both, ibid_span(&space->id, sizeof space->id));
    ibid_buffer_add(&both, ibid_span_of(directory));
    const struct digest id = digest_of(ibid_buffer_span(&both));
    ibid_buffer_free(&both);
    return id;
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
        placing.ledger = (struct ledger){
            .map = job->files->ledgers, .id = ledger_id(space, directory), .directory = directory};
        placing.drafts = ibid_resize(NULL, BATCH_FILES, sizeof *placing.drafts);
        placed = place_all(&placing);
        remove_drafts(placing.root_fd);
        /* Even with nothing written: a run that was killed may have left its last renames unsynced. */
        placing.error = placed ? error : &(struct ibid_error){0};
        placed &= save(&placing);
    }
    free(directory);
    free(placing.drafts);
    ledger_close(&placing.ledger);
    ibid_buffer_free(&placing.bytes);
    if (placing.drafts_fd >= 0)
        close(placing.drafts_fd);
    close(placing.root_fd);
    return placed;
}
