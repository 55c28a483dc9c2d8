/* The store that keeps a node's references. They are only an economy, so a disk that is full neither stops
 * the node nor has its last space taken by them. */
#ifndef NODE_REFERENCE_STORE_H
#define NODE_REFERENCE_STORE_H

#include "config/config.h"
#include "runtime/runtime.h"

/* As store_open, for the store of `config`, which must outlast it. If the disk is why it cannot be opened, it
 * is empty, and each later change tries again. */
bool reference_store_open(struct store *store, const struct config *config, struct ibid_error *error);

#endif
