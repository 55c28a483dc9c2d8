#ifndef ADMIN_METRICS_H
#define ADMIN_METRICS_H

#include <ibid/buffer.h>
#include <jansson.h>

/* Adds the figures of a node's status to `page`, in Prometheus's text format. No label comes from a request,
 * so traffic cannot add series. */
void metrics_write(struct ibid_buffer *page, const json_t *status);

#endif
