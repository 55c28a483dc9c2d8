/* The specification's semantic packet: typed fields by index, with LZ4 where that shrinks them. */
#ifndef CODEC_TYPED_H
#define CODEC_TYPED_H

#include "codec/document.h"

/* Adds a payload that turns `base` into `document`, both laid out; with no base, one that stands alone. */
void typed_encode(const struct document *base, const struct document *document, uint32_t template_id,
                  struct ibid_buffer *payload);

struct typed_header {
    uint32_t template_id;
    bool is_diff;
};

/* False if the payload is too short or of another wire version. */
bool typed_read_header(struct ibid_span payload, struct typed_header *header);

/* Adds the rebuilt text to `text`. `base` is laid out, or NULL. False if the payload is malformed or does not
 * fit the base; true does not prove that it was the right base. */
bool typed_decode(const struct document *base, struct ibid_span payload, struct ibid_buffer *text);

#endif
