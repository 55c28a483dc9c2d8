/* Compares strings and numbers by what they mean. Their text must have passed the scanner. */
#ifndef JSON_SCALARS_H
#define JSON_SCALARS_H

#include <ibid/span.h>

/* False if the string holds invalid UTF-8 or a lone surrogate, which parsers read in different ways. */
bool json_string_is_sound(struct ibid_span string);

/* Orders sound strings by code point, as strcmp does by byte. */
int json_compare_strings(struct ibid_span a, struct ibid_span b);

bool json_strings_equal(struct ibid_span a, struct ibid_span b);

/* Two integers must be written alike. Any other pair may differ by less than 1e-9. */
bool json_numbers_equal(struct ibid_span a, struct ibid_span b);

#endif
