/* Numbers are compared in decimal fixed point. Doubles would round large numbers that differ into one, and
 * strtod depends on the locale. */
#include "../common/lexical.h"
#include "scalars.h"

#include <stdlib.h>

enum { PLACES = 18, TOLERANCE_PLACE = 9, MAX_EXPONENT = 9999 };

/* Both parts carry the sign, and have PLACES digits. */
struct fixed_point {
    int64_t whole;
    int64_t fraction;
};

static int64_t power_of_ten(int64_t exponent)
{
    int64_t power = 1;

    while (exponent-- > 0)
        power *= 10;
    return power;
}

static bool is_integer(struct ibid_span number)
{
    return skip_digits(number.data + 1, end_of(number)) == end_of(number);
}

/* Moves the exponent, if there is one, out of `number`. False if it is beyond all use. */
static bool take_exponent(struct ibid_span *number, int64_t *exponent)
{
    const char *end = end_of(*number);
    const char *mark = number->data;
    uint64_t magnitude;

    while (mark < end && !is_letter(*mark))
        mark++;
    *number = ibid_span_between(number->data, mark);
    *exponent = 0;
    if (mark == end)
        return true;
    const char *digits = is_digit(mark[1]) ? mark + 1 : mark + 2;
    if (!ibid_span_to_number(ibid_span_between(digits, end), &magnitude) || magnitude > MAX_EXPONENT)
        return false;
    *exponent = mark[1] == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

/* False if the number is too large. Digits too small to matter are dropped. */
static bool to_fixed_point(struct ibid_span number, struct fixed_point *value)
{
    const int64_t sign = number.data[0] == '-' ? -1 : 1;
    int64_t place;

    number = ibid_span_after(number, sign < 0);
    if (!take_exponent(&number, &place))
        return false;
    place += skip_digits(number.data, end_of(number)) - number.data;
    *value = (struct fixed_point){0};
    for (const char *at = number.data; at < end_of(number) && place > -PLACES; at++) {
        if (*at == '.')
            continue;
        const int64_t digit = sign * (*at - '0');
        if (--place < 0)
            value->fraction += digit * power_of_ten(PLACES + place);
        else if (place < PLACES)
            value->whole += digit * power_of_ten(place);
        else if (digit)
            return false;
    }
    return true;
}

bool json_numbers_equal(struct ibid_span a, struct ibid_span b)
{
    struct fixed_point x, y;

    if (ibid_span_equal(a, b))
        return true;
    if ((is_integer(a) && is_integer(b)) || !to_fixed_point(a, &x) || !to_fixed_point(b, &y) ||
        llabs(x.whole - y.whole) > 1)
        return false;
    const int64_t difference = (x.whole - y.whole) * power_of_ten(PLACES) + (x.fraction - y.fraction);
    return llabs(difference) < power_of_ten(PLACES - TOLERANCE_PLACE);
}
