/* Codes new text as an edit of old: literals, and copies from the old text or from anywhere in either
 * document. */
#ifndef CODEC_COMPACT_EDIT_H
#define CODEC_COMPACT_EDIT_H

#include "codec/compact/pass.h"

/* Adds to the new text, of which the encoder codes the next `size` bytes. The old text is the bytes numbered
 * from `old_at` up to `old_end`. */
void edit_code(struct pass *pass, uint32_t label, size_t old_at, size_t old_end, size_t size);

#endif
