/* Numbers, sizes and durations as people write them. */
#ifndef RUNTIME_BASE_QUANTITY_H
#define RUNTIME_BASE_QUANTITY_H

#include <ibid/option.h>

/* `type` is IBID_OPTION_NUMBER, _SIZE or _DURATION. A unit may be in any case and may follow a space. */
bool quantity_parse(enum ibid_option_type type, const char *text, uint64_t *value);

struct quantity_text {
    char text[32];
};

/* In the largest unit that divides it. */
struct quantity_text quantity_spell(enum ibid_option_type type, uint64_t value);

/* What quantity_parse wants, to follow "must be". */
const char *quantity_form(enum ibid_option_type type);

#endif
