/* What the xml and html handlers share, above the scanner. */
#ifndef MARKUP_MARKUP_H
#define MARKUP_MARKUP_H

#include "scanner.h"

#include <ibid/handler.h>

enum markup_format { FORMAT_OTHER, FORMAT_XML, FORMAT_HTML };

/* Judges by what leads up to the first element, and by that element's name. */
enum markup_format markup_sniff(struct ibid_span body);

/* Marks fields and keys. Where records begin is for each handler to say. */
struct markup_marker {
    struct markup_scanner scanner;
    struct ibid_splitter *out;
    bool wants_key;
};

void markup_begin_record(struct markup_marker *marker);

/* As markup_next, but also marks the field that the token holds, if any. */
enum markup_kind markup_mark_next(struct markup_marker *marker, struct markup_token *token);

/* Whether the bodies differ at most in the spacing, quotes and order of attributes inside tags. */
bool markup_equal(enum markup_dialect dialect, struct ibid_span held, struct ibid_span fresh);

#endif
