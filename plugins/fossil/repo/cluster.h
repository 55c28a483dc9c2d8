/* A cluster is an artifact that names others, so that one `igot` can stand for hundreds. */
#ifndef FOSSIL_REPO_CLUSTER_H
#define FOSSIL_REPO_CLUSTER_H

#include "repo/repo.h"

/* Clusters the unclustered artifacts, if there are 100 or more. Crosslinking the new clusters is what takes
 * their members out of `unclustered`. */
void clusters_make(struct repo *repo);

#endif
