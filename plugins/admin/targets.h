#ifndef ADMIN_TARGETS_H
#define ADMIN_TARGETS_H

#include <ibid/buffer.h>
#include <jansson.h>

/* Adds the peers in a node's status to `page`, in the format of Prometheus's HTTP service discovery. */
void targets_write(struct ibid_buffer *page, const json_t *status);

#endif
