/* What the parts of a placement share. */
#ifndef FILES_JOB_PLACING_H
#define FILES_JOB_PLACING_H

#include "place.h"
#include "tree.h"

struct placing {
    struct job *job;
    struct space *space;
    struct placement *placement;
    struct ibid_error *error;
    /* Has a note for each file or link, and for a directory 1 more than the mode that its record last had. */
    struct file_index index;
    int root_fd;
    int drafts_fd; /* -1 until one is needed */
    struct ibid_buffer bytes;
    struct ibid_buffer directories;
    struct draft {
        const struct version *version;
        struct stamp stamp;
    } * drafts; /* room for FILE_INDEX_BATCH */
    size_t draft_count;
    uint64_t draft_bytes;
};

enum finding { FOUND_NOTHING, FOUND_CURRENT, FOUND_OUR_OLD, FOUND_EDITED_CURRENT, FOUND_FOREIGN };

/* existing.c: what is at a path already. */
enum finding placing_look(struct placing *placing, const struct record *record,
                          const struct location *location, struct stat *status);
/* The same by the record's path. */
enum finding placing_look_for(struct placing *placing, const struct record *record, struct stat *status);
/* Makes it safe to put what the record describes at `location`, by keeping whatever would be lost. False with
 * errno set. */
bool placing_make_way(struct placing *placing, const struct record *record, const struct location *location);
/* Removes a file or link that this node put there. False with errno set. */
bool placing_remove(struct placing *placing, struct ibid_span path, const struct location *location,
                    const struct stat *status);
/* Moves aside a file that the folder no longer has, if `path` needs a directory of that name. */
void placing_clear_above(struct placing *placing, struct ibid_span path);
bool placing_is_database(struct placing *placing, const struct record *record);

/* directories.c. The first makes the directories, and takes from each the permissions that it is to lose. The
 * second, once the files have their own, gives those that it is to gain. */
bool placing_open_directories(struct placing *placing);
bool placing_close_directories(struct placing *placing);

/* removal.c. Carries out the deletions, unless they must wait. */
bool placing_delete(struct placing *placing);

/* place.c. Reports errno as the reason, and returns true. */
bool placing_leave_out(const struct placing *placing, struct ibid_span path);
bool placing_save(struct placing *placing);

#endif
