/* What a node remembers of the queued writes that it has run: for each series, how far it has got, and the
 * latest statuses.
 *
 *     key:   series:8
 *     value: version:1, use:8, settled:8, statuses:2 each, count:1, that many ranges of first:8 and last:8,
 *            the neighbour that brought them
 *
 * Version 1 has no count and no ranges.
 */
#ifndef QUEUE_HISTORY_H
#define QUEUE_HISTORY_H

#include "queue.h"

#include <ibid/table.h>

enum { REMEMBERED = 2 * QUEUE_WINDOW, MAX_SERIES = 4096 /* for each neighbour */ };

enum { MAX_UNDELIVERED_RANGES = 16 };

struct number_range {
    uint64_t first, last;
};

struct failure {
    uint64_t number; /* 0 if there is none */
    unsigned status;
};

struct series_state {
    struct ibid_table_link by_key;
    struct ibid_list in_neighbour;
    struct ibid_buffer key;
    struct neighbour *neighbour;
    uint64_t use; /* orders the series by when they were last saved */

    uint64_t settled;              /* no write up to this number will be run */
    uint16_t statuses[REMEMBERED]; /* by number; 0 for one that its sender passed over */
    /* Every settled write that was not delivered, oldest first. When they are too many, the two oldest are
     * joined, and take in delivered ones. */
    struct number_range undelivered[MAX_UNDELIVERED_RANGES];
    size_t undelivered_count;
    uint64_t begun; /* 0, or a write that is saved as of unknown fate, so that it can be run */
    bool saved;
    bool stalled;            /* the last write that was run is to be run again */
    struct failure untold;   /* its reply was cut off, so its sender may have taken it for an outage */
    struct backlog *backlog; /* the receiver's; while there is one, the series is not forgotten */
};

struct history {
    struct storage storage;
    struct ibid_table states;
    struct ibid_list neighbours; /* each has its own limit, so that none can crowd out another's series */
    uint64_t seed, uses;
};

void history_init(struct history *history);

/* Takes in a stored record. False if it is of another version. */
bool history_restore(struct history *history, struct ibid_span key, struct ibid_span value);

/* Makes the state if it is new, which may forget the neighbour's least recently used. */
struct series_state *history_series(struct history *history, uint64_t series, const char *from);

void series_settle(struct series_state *state, uint64_t number, unsigned status);

/* What to answer for a write that is settled. */
unsigned series_status(const struct series_state *state, uint64_t number);

/* Submits `job`, which needs only its `done`. */
void history_save(struct history *history, struct series_state *state, struct storage_job *job);

void history_close(struct history *history);

#endif
