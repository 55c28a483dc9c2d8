#ifndef ADMIN_METRICS_H
#define ADMIN_METRICS_H

#include <ibid/buffer.h>

/* Adds the figures of a node's status, which is JSON, to `page` in Prometheus's text format. */
void metrics_write(struct ibid_buffer *page, const char *status);

#endif
