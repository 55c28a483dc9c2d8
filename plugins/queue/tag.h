/* Which queued write a request is. It crosses a link as the words "queue=SERIES;idempotent;follows", with the
 * number in the hop's counter. */
#ifndef QUEUE_TAG_H
#define QUEUE_TAG_H

#include <ibid/peer.h>

struct tag {
    uint64_t series, number; /* neither is 0 */
    bool follows;            /* it must wait for the one before it, which has yet to be answered */
    bool idempotent;         /* it may be run again if its fate is unknown */
};

/* Sets the hop's words, which then point into `words`, and its counter. */
void tag_write(struct tag tag, struct ibid_buffer *words, struct ibid_hop *hop);

/* False if the request is not a queued write. */
bool tag_read(const struct ibid_hop *hop, struct tag *tag);

#endif
