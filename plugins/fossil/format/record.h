/* The payload of a `config` card: a time, a key, and then columns' names, each with a value. The time, the
 * key and the values are SQL literals. They are only ever parsed here, and never reach SQLite as SQL. */
#ifndef FOSSIL_FORMAT_RECORD_H
#define FOSSIL_FORMAT_RECORD_H

#include <ibid/buffer.h>

enum { MAX_RECORD_FIELDS = 16 };

enum literal_kind { LITERAL_NULL, LITERAL_NUMBER, LITERAL_TEXT, LITERAL_BLOB };

struct literal {
    enum literal_kind kind;
    struct ibid_span bytes; /* decoded; a number's are as written */
};

struct record {
    struct ibid_span mtime; /* a number: mostly Unix seconds, but a Julian day in some reports */
    struct ibid_span key;
    size_t count;
    struct field {
        struct ibid_span column;
        struct literal value;
    } fields[MAX_RECORD_FIELDS];
    struct ibid_buffer decoded;
};

/* False if it is malformed. Either way the record must be freed, and `payload` must outlast it. */
bool record_parse(struct ibid_span payload, struct record *record);
void record_free(struct record *record);

/* NULL if the record leaves that column out. */
const struct literal *record_find(const struct record *record, const char *column);

#endif
