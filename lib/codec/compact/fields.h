/* The field coder: a document as the changes to its base's fields, arithmetically coded with a model that
 * each document hands on to the next. doc/internals/compact.md specifies it. Any thread may call these. */
#ifndef CODEC_COMPACT_FIELDS_H
#define CODEC_COMPACT_FIELDS_H

#include "codec/encoding.h"

/* What coding a document leaves, for the caller to own. */
struct fields_result {
    struct model *model; /* NULL if it failed */
    struct attic *attic;
    size_t edit_bytes; /* how much of the packet went on text rather than on numbers and structure */
};

/* Both documents are laid out. Adds the packet to `out`. Fails, leaving some bytes there, if more than
 * `most_letters` bytes of the text must be spelled out, or the packet would pass one of the format's limits.
 */
struct fields_result fields_encode(const struct document *base, const struct document *document,
                                   const struct dialect *dialect, size_t most_letters,
                                   struct ibid_buffer *out);

/* Returns the document, with its layout and model, held once; or NULL if the packet is malformed. */
struct document *fields_decode(const struct document *base, struct ibid_span packet,
                               const struct dialect *dialect);

/* The most that any packet may spell out. */
enum { MAX_LETTERS = 1 << 16 };

#endif
