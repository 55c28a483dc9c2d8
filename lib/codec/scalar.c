#include "codec/scalar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum type { TYPE_NULL, TYPE_RAW, TYPE_STR, TYPE_INT, TYPE_FLOAT, TYPE_BOOL, TYPE_JSON = 7 };
enum { SPELLING_SIZE = 32 };

_Static_assert(sizeof(double) == sizeof(uint64_t), "FLOAT is IEEE 754 binary64");

static struct ibid_span spell(enum type type, uint64_t bits, char spelling[SPELLING_SIZE])
{
    double real;

    memcpy(&real, &bits, sizeof real);
    if (type == TYPE_INT)
        snprintf(spelling, SPELLING_SIZE, "%" PRId64, (int64_t)bits);
    else
        snprintf(spelling, SPELLING_SIZE, "%.15g", real);
    return ibid_span_of(spelling);
}

static bool write_number(struct ibid_span text, struct ibid_buffer *out)
{
    char spelling[SPELLING_SIZE] = {0};

    if (text.size == 0 || text.size >= SPELLING_SIZE)
        return false;
    memcpy(spelling, text.data, text.size);
    if (strspn(spelling, "-+.0123456789e") != text.size)
        return false;

    const enum type type = strpbrk(spelling, ".e") ? TYPE_FLOAT : TYPE_INT;
    uint64_t bits = (uint64_t)strtoll(spelling, NULL, 10);
    if (type == TYPE_FLOAT)
        memcpy(&bits, &(double){strtod(spelling, NULL)}, sizeof bits);
    if (!ibid_span_equal(spell(type, bits, spelling), text))
        return false;
    ibid_put_little(out, type, 1);
    ibid_put_little(out, bits, 8);
    return true;
}

static bool is_ascii(struct ibid_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

void scalar_write(struct ibid_span text, struct ibid_buffer *out)
{
    if (ibid_span_is(text, "null")) {
        ibid_put_little(out, TYPE_NULL, 1);
    } else if (ibid_span_is(text, "true") || ibid_span_is(text, "false")) {
        ibid_put_little(out, TYPE_BOOL, 1);
        ibid_put_little(out, ibid_span_is(text, "true"), 1);
    } else if (!write_number(text, out)) {
        ibid_put_little(out, is_ascii(text) ? TYPE_STR : TYPE_RAW, 1);
        ibid_put_little(out, text.size, 2);
        ibid_buffer_add(out, text);
    }
}

bool scalar_read(struct ibid_reader *in, struct ibid_buffer *text)
{
    const enum type type = (enum type)ibid_take_little(in, 1);
    char spelling[SPELLING_SIZE];

    switch (type) {
    case TYPE_NULL:
        ibid_buffer_add(text, IBID_SPAN("null"));
        break;
    case TYPE_BOOL:
        ibid_buffer_add(text, ibid_span_of(ibid_take_little(in, 1) ? "true" : "false"));
        break;
    case TYPE_INT:
    case TYPE_FLOAT:
        ibid_buffer_add(text, spell(type, ibid_take_little(in, 8), spelling));
        break;
    case TYPE_RAW:
    case TYPE_STR:
    case TYPE_JSON:
        ibid_buffer_add(text, ibid_take(in, ibid_take_little(in, type == TYPE_JSON ? 4 : 2)));
        break;
    default:
        return false;
    }
    return !in->overrun;
}
