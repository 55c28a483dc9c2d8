#include "../common/lexical.h"
#include "scalars.h"

enum {
    BROKEN = -1,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATES_OF_A_KIND = 0x400,
    FIRST_PAIRED = 0x10000,
    LAST_CODE_POINT = 0x10ffff,
};

/* Each take_ function removes one character from the front of `rest`. */

static int32_t take_utf16_unit(struct ibid_span *rest)
{
    int32_t unit = 0;

    for (int i = 2; i < 6; i++)
        unit = unit * 16 + (is_digit(rest->data[i]) ? rest->data[i] - '0' : (rest->data[i] | ' ') - 'a' + 10);
    *rest = ibid_span_after(*rest, 6);
    return unit;
}

static bool is_among(int32_t unit, int32_t surrogates)
{
    return unit >= surrogates && unit < surrogates + SURROGATES_OF_A_KIND;
}

static int32_t take_escape(struct ibid_span *rest)
{
    static const char letters[] = "\"\\/bfnrt";
    static const unsigned char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchr(letters, rest->data[1]);

    if (letter) {
        *rest = ibid_span_after(*rest, 2);
        return meanings[letter - letters];
    }
    const int32_t first = take_utf16_unit(rest);
    if (!is_among(first, HIGH_SURROGATES) || !ibid_span_starts_with(*rest, "\\u"))
        return first;
    const int32_t second = take_utf16_unit(rest);
    if (!is_among(second, LOW_SURROGATES))
        return BROKEN;
    return FIRST_PAIRED + (first - HIGH_SURROGATES) * SURROGATES_OF_A_KIND + (second - LOW_SURROGATES);
}

static int32_t take_utf8(struct ibid_span *rest)
{
    static const int32_t least_of_size[] = {[2] = 0x80, [3] = 0x800, [4] = FIRST_PAIRED};
    const unsigned char *bytes = (const unsigned char *)rest->data;
    const size_t size = bytes[0] < 0xc0 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    int32_t point = bytes[0] & (0xff >> size);
    size_t taken = 1;

    for (; taken < size && taken < rest->size && (bytes[taken] & 0xc0) == 0x80; taken++)
        point = point << 6 | (bytes[taken] & 0x3f);
    *rest = ibid_span_after(*rest, taken);
    if (size == 1)
        return bytes[0] < 0x80 ? point : BROKEN;
    return taken == size && point >= least_of_size[size] && point <= LAST_CODE_POINT ? point : BROKEN;
}

static int32_t take_character(struct ibid_span *rest)
{
    const int32_t point = rest->data[0] == '\\' ? take_escape(rest) : take_utf8(rest);

    return is_among(point, HIGH_SURROGATES) || is_among(point, LOW_SURROGATES) ? BROKEN : point;
}

bool json_string_is_sound(struct ibid_span string)
{
    while (string.size)
        if (take_character(&string) == BROKEN)
            return false;
    return true;
}

int json_compare_strings(struct ibid_span a, struct ibid_span b)
{
    while (a.size && b.size) {
        const int32_t difference = take_character(&a) - take_character(&b);
        if (difference)
            return difference;
    }
    return (a.size > 0) - (b.size > 0);
}

bool json_strings_equal(struct ibid_span a, struct ibid_span b)
{
    return ibid_span_equal(a, b) || (json_compare_strings(a, b) == 0 && json_string_is_sound(a));
}
