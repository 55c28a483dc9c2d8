/* One transactional B-tree and its logs, alone in a directory.
 *
 * Throughout this plugin a status is Berkeley DB's: 0, an errno or a DB_ code, all known to db_strerror. */
#ifndef BDB_DATABASE_H
#define BDB_DATABASE_H

#include <db.h>
#include <stdbool.h>

struct database {
    DB_ENV *environment; /* NULL while closed */
    DB *tree;
    int panic_cause; /* after a panic every call says only DB_RUNRECOVERY, even if the disk is merely full */
    uint32_t checkpoint_log; /* the number of the log file at the last checkpoint */
};

/* Recovers from the logs first. `database` must not move, and needs closing even after a failure. */
int database_open(struct database *database, const char *directory, bool create);

/* Reads every page, to find damage before a search stumbles on it. */
int database_check_pages(const struct database *database);

/* Call between transactions. Once a log file has filled, takes a checkpoint and removes the old ones. */
int database_trim_logs(struct database *database);

/* Does nothing to a database that is closed. */
void database_close(struct database *database);

#endif
