/* A client's part in a clone, up to where the draft has all its artifacts, checked and linked. */
#ifndef FOSSIL_ENGINE_CLONING_H
#define FOSSIL_ENGINE_CLONING_H

#include "engine/subprotocol.h"

struct cloning {
    int64_t next; /* the server's place; 0 once it has sent all */
    bool is_answered;
    bool is_under_way;
};

/* Returns the draft, or NULL with `error` set. */
struct repo *cloning_begin(struct cloning *cloning, const struct sync_options *options,
                           struct ibid_error *error);

/* These three fail with the session's error. The first is for each card of a reply. */
bool cloning_take(struct cloning *cloning, struct session *session, const struct card *card);

/* After a reply. Once all has come this checks it, and has the session pull what a clone leaves out. */
bool cloning_advance(struct cloning *cloning, struct session *session);

/* Whether the draft may be published, once the session has converged. */
bool cloning_is_whole(struct session *session);

void cloning_write(struct cloning *cloning, struct session *session);

#endif
