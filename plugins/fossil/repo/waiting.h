/* Deltas that came before their source. They cannot be verified yet, so they wait in a table of ibid's own
 * and their targets stay phantoms: whenever a sync is cut, all that Fossil sees is sound. */
#ifndef FOSSIL_REPO_WAITING_H
#define FOSSIL_REPO_WAITING_H

#include "repo/repo.h"

/* Its columns `target` and `source` are hashes. The name has the format's version. */
#define WAITING "fx_ibid_waiting_1"

struct waiter {
    struct hash target;
    bool is_private;
    struct ibid_buffer delta;
};

/* Comes first in a transaction that takes or asks for artifacts. Gives up on deltas that have waited a day,
 * or that another program has overtaken. */
void waiting_prepare(struct repo *repo);

/* False if it would close a cycle, whose deltas are then all dropped. */
bool waiting_add(struct repo *repo, struct ibid_span target, struct ibid_span source, bool is_private,
                 struct ibid_span delta);

/* Removes one delta on `source`, and gives it in place of what `waiter` had. False if there is none. */
bool waiting_take(struct repo *repo, struct ibid_span source, struct waiter *waiter);

void waiting_drop(struct repo *repo, struct ibid_span target);

/* Gives a source that is still wanted, or an empty hash if nothing waits. */
struct hash waiting_source(struct repo *repo);

#endif
