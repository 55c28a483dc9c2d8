/* The HTML elements that matter to the handlers. */
#ifndef MARKUP_ELEMENTS_H
#define MARKUP_ELEMENTS_H

#include <ibid/span.h>

enum html_role {
    HTML_UNKNOWN,
    HTML_PLAIN,
    HTML_RECORD,   /* a row, item or block */
    HTML_RAW_TEXT, /* holds text in which tags mean nothing */
};

/* `name` may be in any case. */
enum html_role html_role_of(struct ibid_span name);

#endif
