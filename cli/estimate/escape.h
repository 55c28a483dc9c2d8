#ifndef CLI_ESTIMATE_ESCAPE_H
#define CLI_ESTIMATE_ESCAPE_H

#include <ibid/buffer.h>

/* Adds any bytes as printable ASCII, with the escapes of a C string. */
void add_escaped(struct ibid_buffer *out, struct ibid_span bytes);

#endif
