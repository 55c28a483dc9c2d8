/* Reconcile's ranges as links carry them: bounds as short as they can be, and short ids. */
#ifndef FILES_RECONCILE_BINARY_H
#define FILES_RECONCILE_BINARY_H

#include "reconcile.h"

extern const struct form binary_form;

void ranges_write(const struct ranges *ranges, struct ibid_buffer *out);

/* Lists point into `bytes`. The ranges must be freed even if this fails. */
bool ranges_read(struct ibid_span bytes, struct ranges *ranges);

#endif
