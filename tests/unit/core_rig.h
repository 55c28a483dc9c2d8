/* What several of the core's tests share. */
#ifndef TESTS_CORE_RIG_H
#define TESTS_CORE_RIG_H

#include "codec/document.h"
#include "runner.h"

#define PLUGIN_PATH ((struct ibid_texts){(const char *const[]){PLUGIN_FOLDER}, 1})
#define TEXTS(...)                                                                                           \
    ((struct ibid_texts){(const char *const[]){__VA_ARGS__}, IBID_COUNT_OF(((const char *[]){__VA_ARGS__}))})

#define ASSERT_BYTES(span, literal) CU_ASSERT(ibid_span_equal(span, IBID_SPAN(literal)))

/* The real json and raw handlers. */
const struct handler_list *json_and_raw(void);

/* A valid message, laid out by those handlers. The caller releases it. */
struct document *document_of(const char *format, ...) IBID_PRINTF(1, 2);

#endif
