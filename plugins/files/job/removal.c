/* Carries out a folder's deletions. Only what this node put there, and nobody has touched since, is removed.
 */
#include "database.h"
#include "placing.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_wanted_deletion(const struct placing *placing, const struct record *record)
{
    return placing->placement->deletes && record->kind == RECORD_DELETION && !record->is_displaced &&
           !path_is_ignored(placing->placement->ignore, record->path);
}

/* A log or journal that was once sent as a file of its own would damage the snapshot beside it. */
static bool withdraws_a_companion(struct placing *placing, const struct record *record)
{
    const struct ibid_span base = record->is_displaced ? companion_base(record->path) : IBID_SPAN("");
    const struct version *database = base.size ? space_version(placing->space, base) : NULL;

    return database && placing_is_database(placing, &database->record);
}

static void tally_the_rest(struct placing *placing, struct deletion_tally *tally)
{
    struct note note;

    IBID_LIST_EACH (version, &placing->space->versions, struct version, link) {
        const struct record *record = &version->record;
        if (!record_has_content(record) || path_is_ignored(placing->placement->ignore, record->path))
            continue;
        if (file_index_find(&placing->index, record->path, &note))
            tally->staying++;
        else
            deletion_tally_add(&tally->appeared, stamp_of_record(record));
    }
}

static bool may_delete(struct placing *placing)
{
    struct deletion_tally tally = {0};
    struct stat status;

    IBID_LIST_EACH (version, &placing->space->versions, struct version, link) {
        const struct record *record = &version->record;
        if (is_wanted_deletion(placing, record) && !record->is_confirmed &&
            placing_look_for(placing, record, &status) == FOUND_OUR_OLD)
            deletion_tally_add(&tally.gone, S_ISLNK(status.st_mode)
                                                ? (struct stamp){.size = (uint64_t)status.st_size}
                                                : stamp_of(&status));
    }
    if (tally.gone.size)
        tally_the_rest(placing, &tally);
    const bool may = deletions_may_proceed(&placing->placement->guard, &tally, &placing->index);
    deletion_tally_free(&tally);
    return may;
}

/* Removes the directory and those above it, for as long as they are empty and the folder does not have them.
 */
static void prune(struct placing *placing, struct ibid_span path)
{
    struct location location;
    bool removed;

    do {
        const struct version *version = space_version(placing->space, path);
        if ((version && version->record.kind == RECORD_DIRECTORY) ||
            !location_open(placing->root_fd, path, false, &location))
            return;
        removed = unlinkat(location.parent_fd, location.name, AT_REMOVEDIR) == 0;
        close(location.parent_fd);
        if (removed)
            file_index_set(&placing->index, path, NULL);
    } while (removed && path_go_up(&path));
}

static void delete_path(struct placing *placing, const struct record *record)
{
    struct ibid_span path = record->path;
    struct stat status = {0};
    struct location location;

    if (!location_open(placing->root_fd, path, false, &location))
        return;
    if (placing_look(placing, record, &location, &status) != FOUND_OUR_OLD) {
        if (S_ISDIR(status.st_mode) && file_index_find_number(&placing->index, path))
            prune(placing, path);
    } else if (placing_remove(placing, path, &location, &status)) {
        placing->placement->deleted++;
        file_index_set(&placing->index, path, NULL);
        if (path_go_up(&path))
            prune(placing, path);
    } else {
        placing_leave_out(placing, path);
    }
    close(location.parent_fd);
}

bool placing_delete(struct placing *placing)
{
    const bool is_allowed = placing->placement->deletes && may_delete(placing);

    IBID_LIST_EACH (version, &placing->space->versions, struct version, link) {
        const struct record *record = &version->record;
        if (!job_goes_on(placing->job, placing->error) ||
            (placing->index.unsaved_count >= FILE_INDEX_BATCH && !placing_save(placing)))
            return false;
        if ((is_wanted_deletion(placing, record) && (is_allowed || record->is_confirmed)) ||
            withdraws_a_companion(placing, record))
            delete_path(placing, record);
    }
    return true;
}
