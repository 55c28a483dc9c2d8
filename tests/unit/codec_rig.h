/* What the codec's tests share. Nothing of the core is linked in. */
#ifndef TESTS_CODEC_RIG_H
#define TESTS_CODEC_RIG_H

#include "codec/codec.h"
#include "runner.h"

#define ASSERT_BYTES(span, literal) CU_ASSERT(ibid_span_equal(span, IBID_SPAN(literal)))

/* One of the handlers in the build folder, with no settings. `name` must last as long as it does. */
struct handler built_handler(const char *name);

/* The real json and raw handlers. */
const struct handler_list *json_and_raw(void);

/* A valid message, laid out by those handlers. The caller releases it. */
struct document *document_of(const char *format, ...) IBID_PRINTF(1, 2);

#endif
