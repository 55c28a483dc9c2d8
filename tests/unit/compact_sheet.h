/* A table that changes at random, and can be written as a message with any kind of body. */
#ifndef TESTS_COMPACT_SHEET_H
#define TESTS_COMPACT_SHEET_H

#include <ibid/buffer.h>

enum body_kind { BODY_JSON, BODY_XML, BODY_HTML, BODY_TEXT, BODY_RAW, BODY_BINARY, BODY_KINDS };
enum { SHEET_COLUMNS = 4, SHEET_MOST_ROWS = 40 };

struct cell {
    int64_t amount;
    unsigned spelling;
};

struct row {
    unsigned id;
    unsigned shape; /* varies its skeleton */
    struct cell cells[SHEET_COLUMNS];
};

struct sheet {
    uint64_t seed;
    enum body_kind kind;
    bool is_request;
    struct row head; /* the query's and the headers' values */
    struct row rows[SHEET_MOST_ROWS];
    size_t count;
    struct ibid_buffer text;
};

struct sheet sheet_start(uint64_t seed, enum body_kind kind, bool is_request);
void sheet_end(struct sheet *sheet);

/* Makes some random edits, and returns the message. It lasts until the next call. */
struct ibid_span sheet_next(struct sheet *sheet);

#endif
