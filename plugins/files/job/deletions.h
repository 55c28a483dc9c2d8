/* Tells deletions that someone meant from those that a disk which did not mount would cause. */
#ifndef FILES_JOB_DELETIONS_H
#define FILES_JOB_DELETIONS_H

#include "../store/file_index.h"

struct deletion_guard {
    bool is_confirmed; /* a person has said yes; cleared by the run that this covers */
    size_t waiting;    /* files whose deletion waits for that */
};

/* What one run finds. Directories do not count. A zeroed one is empty. */
struct deletion_tally {
    size_t staying;              /* files that the folder had, and still has */
    struct ibid_buffer gone;     /* a stamp for each */
    struct ibid_buffer appeared; /* likewise */
    bool has_lost_a_mount;
};

static inline void deletion_tally_add(struct ibid_buffer *stamps, struct stamp stamp)
{
    ibid_buffer_add(stamps, ibid_span(&stamp, sizeof stamp));
}

void deletion_tally_free(struct deletion_tally *tally);

/* Sets `guard->waiting`. It notes a refusal in the index, so that new files cannot outvote it later. */
bool deletions_may_proceed(struct deletion_guard *guard, struct deletion_tally *tally,
                           struct file_index *index);

/* Fails if any wait. `remedy` is how a person says yes. */
bool deletions_are_done(const struct deletion_guard *guard, const char *remedy, struct ibid_error *error);

#endif
