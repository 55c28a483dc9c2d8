#ifndef JSON_EQUAL_H
#define JSON_EQUAL_H

#include <ibid/span.h>

/* Whether both bodies are JSON, and differ at most in spacing, member order, escapes and rounding noise. */
bool json_equal(const void *settings, struct ibid_span held, struct ibid_span fresh);

#endif
