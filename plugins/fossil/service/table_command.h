/* `ibid fossil table ...`: makes, writes and reads the extension tables of a repository. */
#ifndef FOSSIL_SERVICE_TABLE_COMMAND_H
#define FOSSIL_SERVICE_TABLE_COMMAND_H

#include <ibid/buffer.h>
#include <ibid/log.h>

#define TABLE_USAGE                                                                                          \
    "table create REPO TABLE COLUMN:TYPE[:key]... [--conflict mtime-wins|self-write|owner-write]\n"          \
    "table put REPO TABLE COLUMN=VALUE... [--null COLUMN]... [--user NAME]\n"                                \
    "table delete REPO TABLE KEY=VALUE... [--user NAME]\n"                                                   \
    "table list REPO [TABLE] [--json]\n"

/* `words` are those after "table". A relative REPO is under `directory`, unless that is NULL. Blocks on the
 * repository, and adds to `output`. Returns the exit status: 0, or with `error` set, 1 for a failure and 2
 * for misuse. */
int table_command(const char *const *words, size_t count, const char *directory, struct ibid_buffer *output,
                  struct ibid_error *error);

#endif
