/* Serves one repository's requests on a worker thread, one at a time, whichever way they came. Callers take
 * turns. */
#ifndef FOSSIL_SERVICE_DISPATCHER_H
#define FOSSIL_SERVICE_DISPATCHER_H

#include "engine/server.h"

#include <ibid/loop.h>

enum framing {
    FRAMING_COMPRESSED,
    FRAMING_PLAIN,
    FRAMING_SMALLEST, /* compressed unless the reply is dense */
};

/* Keep it inside its owner, with all that `request` points to, until `done`. */
struct submission {
    struct request request; /* without `stop`, and with an `address`, which tells callers apart */
    enum framing framing;   /* that is wanted; at `done`, that was used */

    /* Called once, on the loop, never from inside a call to this header. `body` is borrowed for the call. */
    void (*done)(struct submission *submission, struct ibid_span body);

    struct ibid_list link; /* private */
};

struct dispatcher *dispatcher_new(struct ibid_loop *loop, const char *repository);

/* False, with no `done` to come, if its caller has its share of those that wait. */
bool dispatcher_submit(struct dispatcher *dispatcher, struct submission *submission);

/* Stops the work under way. Every submission still gets its `done`, with an error card. The dispatcher frees
 * itself after the last. */
void dispatcher_close(struct dispatcher *dispatcher);

#endif
