#include "deletions.h"

#include <stdlib.h>

/* No file has this path. */
#define WAITING_KEY IBID_SPAN("/")

void deletion_tally_free(struct deletion_tally *tally)
{
    ibid_buffer_free(&tally->gone);
    ibid_buffer_free(&tally->appeared);
}

static int compare_stamps(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct stamp));
}

/* A file that has appeared with the size and time of one that is gone is that file under a new name. */
static size_t count_lost(struct deletion_tally *tally)
{
    const size_t size = sizeof(struct stamp);
    const size_t appeared = tally->appeared.size / size;
    size_t lost = 0;

    if (appeared)
        qsort(tally->appeared.data, appeared, size, compare_stamps);
    for (size_t at = 0; at < tally->gone.size; at += size)
        lost += !appeared ||
                !bsearch(tally->gone.data + at, tally->appeared.data, appeared, size, compare_stamps);
    return lost;
}

bool deletions_may_proceed(struct deletion_guard *guard, struct deletion_tally *tally,
                           struct file_index *index)
{
    const size_t gone = tally->gone.size / sizeof(struct stamp);
    const size_t lost = count_lost(tally);
    const uint64_t waited = file_index_find_number(index, WAITING_KEY);
    /* A folder of one file may swap it for another. */
    const bool is_most = 2 * lost > gone + tally->staying && (lost > 1 || !tally->appeared.size);
    const bool is_still_missing = waited > 1 && 2 * lost > waited;
    const bool must_wait = !guard->is_confirmed && (is_most || is_still_missing || tally->has_lost_a_mount);

    *guard = (struct deletion_guard){.waiting = must_wait ? lost : 0};
    if (!guard->waiting != !waited)
        file_index_set_number(index, WAITING_KEY, guard->waiting);
    return !guard->waiting;
}

bool deletions_are_done(const struct deletion_guard *guard, const char *remedy, struct ibid_error *error)
{
    return !guard->waiting ||
           ibid_fail(
               error,
               "the deletion of %zu file%s waits for a person, in case the sender's disk is not mounted; "
               "if that is meant, %s",
               guard->waiting, guard->waiting == 1 ? "" : "s", remedy);
}
