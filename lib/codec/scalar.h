/* A field's text as one of the specification's typed values. A type is used only if it gives back the very
 * same spelling. */
#ifndef CODEC_SCALAR_H
#define CODEC_SCALAR_H

#include <ibid/bytes.h>

enum { MAX_SCALAR_SIZE = UINT16_MAX };

/* Adds the type and the value. `text` is at most MAX_SCALAR_SIZE. */
void scalar_write(struct ibid_span text, struct ibid_buffer *out);

/* Adds the text of the next type and value to `text`. False if they are malformed. */
bool scalar_read(struct ibid_reader *in, struct ibid_buffer *text);

#endif
