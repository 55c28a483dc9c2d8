/* Shows a client's request to a person without its credentials. Each becomes "(hidden)". */
#ifndef QUEUE_REDACT_H
#define QUEUE_REDACT_H

#include "runtime/runtime.h"

/* Adds the request's first line, headers and body. What is not hidden is copied as it is, control bytes too.
 */
void redact_request(const struct message *request, struct ibid_buffer *out);

/* A path or a message, without any word that looks like a token: 16 or more characters that keep
 * changing between digits, capitals and small letters. The caller frees it. */
char *redact_tokens(struct ibid_span text);

#endif
