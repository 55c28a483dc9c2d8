#include "format/record.h"

#include <openssl/crypto.h>

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static struct ibid_span take_word(struct ibid_span *rest)
{
    const struct ibid_span from = ibid_span_trim(*rest);
    size_t size = 0;

    while (size < from.size && !is_space(from.data[size]))
        size++;
    *rest = ibid_span_after(from, size);
    return ibid_span(from.data, size);
}

static bool skip_one_of(struct ibid_span *rest, const char *choices)
{
    const bool is_there = rest->size && rest->data[0] && strchr(choices, rest->data[0]);

    *rest = ibid_span_after(*rest, is_there);
    return is_there;
}

static bool skip_digits(struct ibid_span *rest)
{
    const size_t before = rest->size;

    while (skip_one_of(rest, "0123456789"))
        continue;
    return rest->size < before;
}

static bool is_number(struct ibid_span word)
{
    skip_one_of(&word, "-");
    if (!skip_digits(&word) || (skip_one_of(&word, ".") && !skip_digits(&word)))
        return false;
    if (!skip_one_of(&word, "eE"))
        return !word.size;
    skip_one_of(&word, "+-");
    return skip_digits(&word) && !word.size;
}

/* `rest` begins after the opening quote. */
static bool take_text(struct ibid_span *rest, struct ibid_buffer *out)
{
    for (const char *quote; rest->size && (quote = memchr(rest->data, '\'', rest->size));) {
        const struct ibid_span run = ibid_span_between(rest->data, quote);
        ibid_buffer_add(out, run);
        *rest = ibid_span_after(*rest, run.size + 1);
        if (!skip_one_of(rest, "'"))
            return !rest->size || is_space(rest->data[0]);
        ibid_buffer_add_byte(out, '\'');
    }
    return false;
}

static bool decode_blob(struct ibid_span word, struct ibid_buffer *out)
{
    if (!skip_one_of(&word, "xX") || !skip_one_of(&word, "'"))
        return false;
    for (; word.size > 2; word = ibid_span_after(word, 2)) {
        const int high = OPENSSL_hexchar2int((unsigned char)word.data[0]);
        const int low = OPENSSL_hexchar2int((unsigned char)word.data[1]);
        if (high < 0 || low < 0)
            return false;
        ibid_buffer_add_byte(out, (unsigned)(high << 4 | low));
    }
    return ibid_span_is(word, "'");
}

static bool take_literal(struct ibid_span *rest, struct literal *literal, struct ibid_buffer *decoded)
{
    const size_t start = decoded->size;
    bool is_sound;

    *rest = ibid_span_trim(*rest);
    if (skip_one_of(rest, "'")) {
        literal->kind = LITERAL_TEXT;
        is_sound = take_text(rest, decoded);
    } else {
        const struct ibid_span word = take_word(rest);
        if (is_number(word)) {
            *literal = (struct literal){LITERAL_NUMBER, word};
            return true;
        }
        literal->kind = ibid_span_is_nocase(word, "NULL") ? LITERAL_NULL : LITERAL_BLOB;
        is_sound = literal->kind == LITERAL_NULL || decode_blob(word, decoded);
    }
    literal->bytes = ibid_span_after(ibid_buffer_span(decoded), start);
    return is_sound;
}

bool record_parse(struct ibid_span payload, struct record *record)
{
    struct literal key;

    *record = (struct record){0};
    /* Nothing decodes to more than its own size, so the buffer never moves under the spans into it. */
    ibid_buffer_reserve(&record->decoded, payload.size + 1);
    record->mtime = take_word(&payload);
    if (!is_number(record->mtime) || !take_literal(&payload, &key, &record->decoded) ||
        key.kind != LITERAL_TEXT || !key.bytes.size || memchr(key.bytes.data, '\0', key.bytes.size))
        return false;
    record->key = key.bytes;
    for (struct ibid_span column; (column = take_word(&payload)).size;) {
        if (record->count == MAX_RECORD_FIELDS)
            return false;
        struct field *field = &record->fields[record->count++];
        field->column = column;
        if (!take_literal(&payload, &field->value, &record->decoded))
            return false;
    }
    return true;
}

void record_free(struct record *record)
{
    ibid_buffer_free(&record->decoded);
}

const struct literal *record_find(const struct record *record, const char *column)
{
    for (size_t i = 0; i < record->count; i++)
        if (ibid_span_is(record->fields[i].column, column))
            return &record->fields[i].value;
    return NULL;
}
