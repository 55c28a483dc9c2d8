/* The part of a repository's setup that may travel: some rows of `config`, and the tables of reports, shunned
 * artifacts, users and concealed addresses. It is asked for by group. */
#ifndef FOSSIL_REPO_SETTINGS_H
#define FOSSIL_REPO_SETTINGS_H

#include "format/record.h"
#include "repo/repo.h"

enum group {
    GROUP_CSS = 1 << 0,
    GROUP_SKIN = 1 << 1,
    GROUP_TICKET = 1 << 2,
    GROUP_PROJECT = 1 << 3,
    GROUP_SHUN = 1 << 4,
    GROUP_USER = 1 << 5,
    GROUP_EMAIL = 1 << 6,
    GROUP_XFER = 1 << 7,
    GROUP_ALIAS = 1 << 8,
    GROUP_INTERWIKI = 1 << 9,
    ALL_GROUPS = (1 << 10) - 1,
};

/* The groups that a name such as "/skin" stands for, or 0. */
unsigned groups_named(struct ibid_span name);

/* Those that a caller with these rights may read. */
unsigned groups_readable(unsigned rights);

/* Those that a row of `config` is in. One that is in none is neither sent nor taken. */
unsigned groups_of_setting(struct ibid_span name);

/* Adds a `config` card for each row in the groups, and returns how many. */
size_t settings_put(struct repo *repo, unsigned groups, struct ibid_buffer *out);

/* `table` is as a card names it, such as "/user". True if the record was stored: it is one that may travel,
 * and newer than what was here. */
bool settings_store(struct repo *repo, struct ibid_span table, const struct record *record);

#endif
