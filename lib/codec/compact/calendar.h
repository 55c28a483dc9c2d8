/* Times of day and dates as whole seconds, so that a minute's end is a step like any other. */
#ifndef CODEC_COMPACT_CALENDAR_H
#define CODEC_COMPACT_CALENDAR_H

#include "codec/compact/number.h"

/* If the digit at `number->begin` is a time's first, fills in `number` and returns true. A weekday may move
 * `begin` back, but not before `from`. */
bool calendar_scan(struct ibid_span text, size_t from, struct number *number);

/* `seconds` is not negative. Writes at most 25 bytes and returns their end, or NULL if the style cannot spell
 * `seconds`. */
char *calendar_spell(char *out, int64_t seconds, struct style style);

#endif
