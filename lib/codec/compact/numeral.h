/* Codes one changed number: any change in how it is spelled, and then its value. */
#ifndef CODEC_COMPACT_NUMERAL_H
#define CODEC_COMPACT_NUMERAL_H

#include "codec/compact/predictor.h"

/* The track of a number that has no past. */
struct track numeral_first_track(const struct number *number);

/* Adds the number to the new text. `new` and its `text` matter only to the encoder. */
void numeral_code(struct pass *pass, const struct subject *subject, const struct number *old,
                  const struct number *new, struct ibid_span text);

#endif
