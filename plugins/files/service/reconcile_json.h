/* Reconcile as its specification writes it. The caller has no account. */
#ifndef FILES_SERVICE_RECONCILE_JSON_H
#define FILES_SERVICE_RECONCILE_JSON_H

#include "../store/registry.h"

/* Adds the `output` object, or an error, to `reply`, and returns the HTTP status. May block. */
unsigned reconcile_json_answer(struct registry *registry, struct ibid_span request,
                               struct ibid_buffer *reply);

void json_error_write(const char *code, const char *message, struct ibid_buffer *reply);

/* The scope that is the whole of a space. The caller frees it. */
char *scope_json(const struct space *space);

#endif
