#include "repo/table_value.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *base64_of(struct ibid_span bytes)
{
    char *text = ibid_alloc(bytes.size / 3 * 4 + 5);

    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)bytes.data, (int)bytes.size);
    json_t *cell = ibid_allocated(json_string(text));
    free(text);
    return cell;
}

static bool decode_base64(const json_t *cell, struct ibid_buffer *out)
{
    const char *text = json_string_value(cell);
    const size_t length = json_string_length(cell);
    const int padded = EVP_DecodeBlock((unsigned char *)ibid_buffer_reserve(out, length + 1),
                                       (const unsigned char *)text, (int)length);
    const size_t padding = length - strcspn(text, "=");

    if (padded < 0 || padding > (size_t)padded)
        return false;
    out->size = (size_t)padded - padding;

    /* The decoder is lenient. */
    json_t *again = base64_of(ibid_buffer_span(out));
    const bool is_exact = json_equal(again, cell);
    json_decref(again);
    return is_exact;
}

static json_t *blob_from_hex(const char *text)
{
    const size_t capacity = strlen(text) / 2 + 1;
    unsigned char *bytes = ibid_alloc(capacity);
    size_t size = 0;
    json_t *cell =
        OPENSSL_hexstr2buf_ex(bytes, capacity, &size, text, '\0') ? base64_of(ibid_span(bytes, size)) : NULL;

    free(bytes);
    return cell;
}

json_t *cell_from_text(enum column_type type, const char *text)
{
    char *end;

    if (type == COLUMN_TEXT)
        return json_string(text);
    if (type == COLUMN_BLOB)
        return blob_from_hex(text);
    if (type == COLUMN_REAL) {
        const double real = strtod(text, &end);
        return end > text && !*end && isfinite(real) ? json_real(real) : NULL;
    }
    errno = 0;
    const long long integer = strtoll(text, &end, 10);
    return end > text && !*end && !errno ? json_integer(integer) : NULL;
}

json_t *cell_from_sql(struct value value)
{
    json_t *cell = value.type == SQLITE_INTEGER ? json_integer(value.integer)
                   : value.type == SQLITE_FLOAT ? json_real(value.real)
                   : value.type == SQLITE_BLOB  ? base64_of(value.bytes)
                   : value.type == SQLITE_TEXT
                       ? json_stringn(value.bytes.size ? value.bytes.data : "", value.bytes.size)
                       : NULL;
    return cell ? cell : json_null();
}

bool cell_to_sql(enum column_type type, const json_t *cell, struct ibid_buffer *room, struct value *value)
{
    if (!cell || json_is_null(cell))
        *value = value_null();
    else if (type == COLUMN_INTEGER && json_is_integer(cell))
        *value = value_integer(json_integer_value(cell));
    else if (type == COLUMN_REAL && json_is_number(cell))
        *value = value_real(json_number_value(cell) + 0.0); /* -0 becomes 0: to SQL they are one key */
    else if (type == COLUMN_TEXT && json_is_string(cell))
        *value = value_string(json_string_value(cell));
    else if (type == COLUMN_BLOB && json_is_string(cell) && decode_base64(cell, room))
        *value = value_blob(ibid_buffer_span(room));
    else
        return false;
    return true;
}

static void print_real(double real, struct ibid_buffer *out)
{
    char text[32];
    int count = 0; /* of significant digits */

    do
        snprintf(text, sizeof text, "%.*e", count++, real < 0 ? -real : real);
    while (count < DBL_DECIMAL_DIG && strtod(text, NULL) != (real < 0 ? -real : real));

    const char *exponent = strchr(text, 'e');
    const int whole =
        exponent ? (int)strtol(exponent + 1, NULL, 10) + 1 : count; /* digits before the point */
    if (real < 0)
        ibid_buffer_add_byte(out, '-');
    for (int place = whole > 0 ? 0 : whole - 1; place < count || place < whole; place++) {
        if (place == whole)
            ibid_buffer_add_byte(out, '.');
        ibid_buffer_add_byte(out,
                             place < 0 || place >= count ? '0' : (unsigned char)text[place ? place + 1 : 0]);
    }
}

void cell_print(struct value value, struct ibid_buffer *out)
{
    static const char digits[] = "0123456789abcdef";

    if (value.type == SQLITE_INTEGER)
        ibid_buffer_printf(out, "%" PRId64, value.integer);
    else if (value.type == SQLITE_FLOAT)
        print_real(value.real, out);
    else if (value.type == SQLITE_TEXT)
        ibid_buffer_add(out, value.bytes);
    else
        for (size_t i = 0; i < value.bytes.size; i++) {
            const unsigned char byte = (unsigned char)value.bytes.data[i];
            ibid_buffer_add(out, ibid_span((char[]){digits[byte >> 4], digits[byte & 15]}, 2));
        }
}

char *cells_to_text(const json_t *cells)
{
    for (size_t precision = DBL_DIG;; precision++) {
        char *text = ibid_allocated(json_dumps(cells, JSON_COMPACT | JSON_REAL_PRECISION(precision)));
        json_t *again = json_loads(text, 0, NULL);
        const bool is_exact = precision == DBL_DECIMAL_DIG || json_equal(again, cells);
        json_decref(again);
        if (is_exact)
            return text;
        free(text);
    }
}
