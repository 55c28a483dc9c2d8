/* What a node remembers of the queued writes that it has run: for each series, how far it has got, and the
 * latest statuses.
 *
 *     key:   series:8
 *     value: version:1, use:8, settled:8, statuses:2 each, count:1, that many ranges of first:8 and last:8,
 *            the neighbour that brought them
 *
 * Version 1 has no count and no ranges.
 */
#ifndef QUEUE_LEDGER_H
#define QUEUE_LEDGER_H

#include "queues.h"
#include "runtime/runtime.h"
#include "vault.h"

#include <ibid/table.h>

enum { REMEMBERED = 2 * QUEUE_WINDOW, MAX_ACCOUNTS = 4096 /* for each neighbour */ };

enum { MAX_UNDELIVERED_RANGES = 16 };

struct number_range {
    uint64_t first, last;
};

struct failure {
    uint64_t number; /* 0 if there is none */
    unsigned status;
};

struct account {
    struct ibid_table_link by_key;
    struct ibid_list in_book;
    struct ibid_buffer key;
    struct book *book;
    uint64_t use; /* orders the accounts by when they were last saved */

    uint64_t settled;              /* no write up to this number will be run */
    uint16_t statuses[REMEMBERED]; /* by number; 0 for one that its sender passed over */
    /* Every settled write that was not delivered, oldest first. When they are too many, the two oldest are
     * joined, and take in delivered ones. */
    struct number_range undelivered[MAX_UNDELIVERED_RANGES];
    size_t undelivered_count;
    uint64_t begun; /* 0, or a write that is saved as of unknown fate, so that it can be run */
    bool saved;
    bool stalled;          /* the last write that was run is to be run again */
    struct failure untold; /* its reply was cut off, so its sender may have taken it for an outage */
    struct line *line;     /* the usher's; while there is one, the account is not forgotten */
};

struct ledger {
    struct vault vault;
    struct ibid_table accounts;
    struct ibid_list books; /* one for each neighbour, so that none can crowd out another's accounts */
    uint64_t seed, uses;
};

void ledger_init(struct ledger *ledger);

/* Takes in a stored record. False if it is of another version. */
bool ledger_restore(struct ledger *ledger, struct ibid_span key, struct ibid_span value);

/* Makes the account if it is new, which may forget the neighbour's least recently used. */
struct account *ledger_account(struct ledger *ledger, uint64_t series, const char *neighbour);

void account_settle(struct account *account, uint64_t number, unsigned status);

/* What to answer for a write that is settled. */
unsigned account_status(const struct account *account, uint64_t number);

/* Submits `job`, which needs only its `done`. */
void ledger_save(struct ledger *ledger, struct account *account, struct vault_job *job);

void ledger_close(struct ledger *ledger);

#endif
