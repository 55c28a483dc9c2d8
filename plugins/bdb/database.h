/* One transactional B-tree and its logs, alone in a directory.
 *
 * Throughout this plugin a status is Berkeley DB's: 0, an errno or a DB_ code, all known to db_strerror. */
#ifndef BDB_DATABASE_H
#define BDB_DATABASE_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

/* Its handles have a time_t ahead of their methods, as wide as when it was built, which may be narrower than
 * ours. The system headers that it includes come first, to keep theirs. */
#if SIZEOF_TIME_T == 4
#define time_t int32_t
#endif
#include <db.h>
#undef time_t

#include <stdbool.h>

#define TREE_FILE "records.db"

struct database {
    DB_ENV *environment; /* NULL while closed */
    DB *tree;
    struct overlay *overlay; /* only while it is open for reading alone */
    int panic_cause; /* after a panic every call says only DB_RUNRECOVERY, even if the disk is merely full */
    uint32_t checkpoint_log; /* the number of the log file at the last checkpoint */
};

enum database_mode {
    DATABASE_WRITE,
    DATABASE_CREATE,
    DATABASE_READ, /* changes no file, so it works on a disk that is full or read-only */
};

/* Recovers from the logs first. `database` must not move, and needs closing even after a failure. */
int database_open(struct database *database, const char *directory, enum database_mode mode);

/* Comes first whenever a thread takes up a database, open or not. */
void database_enter(const struct database *database);

/* 0 if a call with this status truly worked, or else what lay behind its failure. A write can fail without
 * Berkeley DB knowing: see system.h. Ask before closing. */
int database_cause(const struct database *database, int status);

/* Reads every page, to find damage before a search stumbles on it. */
int database_check_pages(const struct database *database);

/* Call between transactions. Once a log file has filled, takes a checkpoint and removes the old ones. */
int database_trim_logs(struct database *database);

/* Does nothing to a database that is closed. */
void database_close(struct database *database);

#endif
