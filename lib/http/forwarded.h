/* Telling an origin who the client is. */
#ifndef HTTP_FORWARDED_H
#define HTTP_FORWARDED_H

#include <ibid/head.h>

/* Copies `headers` to `out`, with `client` at the end of a single X-Forwarded-For. X-Forwarded-Proto and
 * X-Forwarded-Host replace any that the client sent. */
void forwarded_write(struct ibid_buffer *out, struct ibid_span headers, const char *client, bool secure);

/* The IP address in an acceptor's `remote`, for the caller to free. */
char *forwarded_client(const char *remote);

#endif
