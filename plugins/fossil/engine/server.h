/* The end that answers. It keeps nothing between requests, and knows nothing of how they travel. */
#ifndef FOSSIL_ENGINE_SERVER_H
#define FOSSIL_ENGINE_SERVER_H

#include "engine/sync.h"

#include <ibid/buffer.h>

struct request {
    struct ibid_span body;   /* in any framing */
    struct ibid_span login;  /* "login USER NONCE SIGNATURE" if that came beside the body, as a cookie */
    const char *proved_user; /* whom the transport vouches for, or NULL. A login overrides it */
    const char *address;     /* for `rcvfrom`, or NULL */
    size_t budget; /* no more is added to a reply of this size. One artifact may take it past that */
    const atomic_bool *stop; /* may be NULL; setting it from any thread soon ends the work with an error */
};

/* Zero it first, and free `cards` afterwards. */
struct reply {
    struct ibid_buffer cards;
    bool is_dense; /* it is mostly compressed already */
    bool is_error; /* it ends in an `error` card */
    struct tally tally;
};

/* Blocks on the repository. Every failure becomes an `error` card. */
void server_answer(const char *repository, const struct request *request, struct reply *reply);

#endif
