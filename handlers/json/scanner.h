/* Reads JSON, or JSON Lines, a value at a time. It checks the grammar, but converts and allocates nothing. */
#ifndef JSON_SCANNER_H
#define JSON_SCANNER_H

#include "../common/lexical.h"

enum json_kind {
    JSON_STRING,
    JSON_NUMBER,
    JSON_LITERAL, /* true, false or null */
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_CLOSE, /* of the innermost object or array */
    JSON_END,
    JSON_MALFORMED,
};

/* Strings are given without their quotes, and with their escapes. */
struct json_token {
    enum json_kind kind;
    struct ibid_span name; /* empty outside an object */
    struct ibid_span text; /* of a scalar */
};

struct json_scanner {
    const char *at;
    const char *end;
    bool after_value;
    size_t depth;
    char closers[MAX_DEPTH]; /* the bracket that each open container awaits */
};

/* The scanner and its tokens borrow `body`, which must not be empty. */
void json_start(struct json_scanner *scanner, struct ibid_span body);

/* Fills in `token` and returns its kind. Nothing follows JSON_END or JSON_MALFORMED. */
enum json_kind json_next(struct json_scanner *scanner, struct json_token *token);

static inline bool json_is_container(enum json_kind kind)
{
    return kind == JSON_OBJECT || kind == JSON_ARRAY;
}

#endif
