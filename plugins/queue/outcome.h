/* What a reply's status says of a queued write. The sender and the far node must agree on it. */
#ifndef QUEUE_OUTCOME_H
#define QUEUE_OUTCOME_H

#include <stdbool.h>

/* The far node's reply has this header when it remembers the write as of unknown fate. Its status is then
 * 409, which a sender that does not know the header sets aside at once. */
#define FATE_HEADER "Ibid-Fate"
#define UNKNOWN_FATE_LINE FATE_HEADER ": unknown\r\n"

static inline bool status_is_delivery(unsigned status)
{
    return (status >= 200 && status < 300) || status == 303;
}

/* From ibid or from a proxy in front of the origin: the write may have run, and its answer was lost. */
static inline bool status_leaves_fate_unknown(unsigned status)
{
    return status == 502 || status == 504;
}

/* Whether the write is to be run again. */
static inline bool status_is_transient(unsigned status, bool idempotent)
{
    if (status_leaves_fate_unknown(status))
        return idempotent;
    return status >= 500 || status == 408 || status == 429;
}

#endif
