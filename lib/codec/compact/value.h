/* Codes a field's value: as moves of the numbers in it if nothing else differs, or else as an edit. */
#ifndef CODEC_COMPACT_VALUE_H
#define CODEC_COMPACT_VALUE_H

#include "codec/compact/pass.h"

/* Adds the value to the new text, and its tracks to the model. `history` is that of the token being coded,
 * and `flags` are its field's. */
void value_code(struct pass *pass, size_t source, unsigned flags, struct history *history);

/* The same for a value that is just its source's. */
void value_keep(struct pass *pass, size_t source, struct history *history);

#endif
