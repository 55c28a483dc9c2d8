/* Shows a client's request to a person without its credentials. Each becomes "(hidden)". */
#ifndef QUEUE_REDACT_H
#define QUEUE_REDACT_H

#include <ibid/head.h>

/* Adds the request's first line, headers and body. What is not hidden is copied as it is, control bytes too.
 */
void redact_request(const struct ibid_head *request, struct ibid_span body, struct ibid_buffer *out);

/* ibid_buffer_add_without_tokens, as a string for the caller to free. */
char *redact_tokens(struct ibid_span text);

#endif
