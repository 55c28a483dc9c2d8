/* What the admin page shows of a status, as lines of printable ASCII. */
#ifndef CLI_VIEW_OVERVIEW_H
#define CLI_VIEW_OVERVIEW_H

#include <ibid/buffer.h>
#include <jansson.h>

/* Given an `earlier` status, from that many `seconds` before, it adds the rates between the two. */
void overview_write(struct ibid_buffer *out, const json_t *status, const json_t *earlier, double seconds);

#endif
