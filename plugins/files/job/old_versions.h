/* Keeps, in a received directory's VERSIONS_FOLDER, the files that a sync replaced or deleted. */
#ifndef FILES_JOB_OLD_VERSIONS_H
#define FILES_JOB_OLD_VERSIONS_H

#include "state.h"
#include "tree.h"

/* Each keeps the file at `location`, whose path is `path`, or returns false with errno set. The second leaves
 * it in place too if the file system can, so that its name is never absent before it is replaced. */
bool old_version_move(int root_fd, struct ibid_span path, const struct location *location);
bool old_version_link(int root_fd, struct ibid_span path, const struct location *location);

/* Removes those that are past the limits. */
void old_versions_expire(int root_fd, const struct retention *retention);

#endif
