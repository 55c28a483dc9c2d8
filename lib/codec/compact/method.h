/* Chooses among the compact wire's ways to send a document, without trying them all each time. */
#ifndef CODEC_COMPACT_METHOD_H
#define CODEC_COMPACT_METHOD_H

#include "codec/encoding.h"

/* Both documents are laid out; `base` may be NULL. Gives `document` its model, if any, and fills the empty
 * `out`, which means nothing if the form returned is FORM_PLAIN. */
enum form compact_encode(const struct document *base, struct document *document,
                         const struct dialect *dialect, struct ibid_buffer *out);

/* Whether coding against `base`, which may be NULL, is likely to take zstd's time rather than the field
 * coder's. */
bool compact_wants_zstd(const struct document *base);

/* Of FORM_ZSTD, FORM_ZSTD_DIFF or FORM_FIELDS. Returns the document held once, or NULL. */
struct document *compact_decode(enum form form, const struct document *base, struct ibid_span payload,
                                const struct dialect *dialect);

#endif
