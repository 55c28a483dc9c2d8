/* Builds a database in a store's new/. */
#ifndef BDB_REWRITE_H
#define BDB_REWRITE_H

#include "folder.h"
#include "records.h"

/* Leaves new/ closed and synced, with the records of `source` as `changes` would leave them. A NULL source
 * has none. After a failure there is no new/, and `source` is unchanged. Returns a status. After a failure,
 * `source` must be closed as system.h says. */
int rewrite_draft(const struct folder *folder, const struct database *source,
                  const struct ibid_change *changes, size_t count);

#endif
