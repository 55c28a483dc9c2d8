/* Runs the built handlers and records their marks. Every body is first copied to a block of its exact size,
 * so that a sanitizer sees any read past its end. */
#ifndef TESTS_HANDLER_RIG_H
#define TESTS_HANDLER_RIG_H

#include "runner.h"

#include <ibid/buffer.h>

/* Whether the handler takes the body. Marks that break the rules of <ibid/handler.h> fail the test. */
bool claims(const char *handler, struct ibid_span body);

/* Whether `handler` is the first, in the standard order, to take the body. */
bool goes_to(const char *handler, const char *body);

/* `picture` is a body with its marks drawn in: «field», and before a field ¶ or ¶key to begin a record.
 * True if the body goes to `handler`, which marks it just so. */
bool marks(const char *handler, const char *picture);

bool spans_equal(const char *handler, struct ibid_span held, struct ibid_span fresh);

/* Each must hold whichever body is the held one. */
bool same(const char *handler, const char *a, const char *b);
bool different(const char *handler, const char *a, const char *b);

/* `middle` inside `count` pairs of `before` and `after`. The caller frees it. */
char *nested(const char *before, const char *middle, const char *after, size_t count);

#endif
