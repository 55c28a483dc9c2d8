/* How text becomes one word of a card, in messages and in artifacts. */
#ifndef FOSSIL_FORMAT_ESCAPE_H
#define FOSSIL_FORMAT_ESCAPE_H

#include <ibid/buffer.h>

/* Both add to `out`. */
void escape(struct ibid_span text, struct ibid_buffer *out);
void unescape(struct ibid_span word, struct ibid_buffer *out);

#endif
