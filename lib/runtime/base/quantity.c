#include "runtime/base/quantity.h"

#include <ibid/loop.h>
#include <inttypes.h>
#include <stdio.h>

struct unit {
    const char *name;
    uint64_t worth;
};

static const struct unit *units_of(enum ibid_option_type type)
{
    static const struct unit none[] = {{"", 1}, {0}};
    static const struct unit sizes[] = {{"TiB", UINT64_C(1) << 40},
                                        {"TB", UINT64_C(1000000000000)},
                                        {"GiB", 1 << 30},
                                        {"GB", 1000000000},
                                        {"MiB", 1 << 20},
                                        {"MB", 1000000},
                                        {"KiB", 1 << 10},
                                        {"KB", 1000},
                                        {"B", 1},
                                        {"", 1},
                                        {0}};
    static const struct unit durations[] = {{"d", 86400 * IBID_SECOND},
                                            {"h", 3600 * IBID_SECOND},
                                            {"m", 60 * IBID_SECOND},
                                            {"min", 60 * IBID_SECOND},
                                            {"s", IBID_SECOND},
                                            {"ms", IBID_MILLISECOND},
                                            {0}};

    return type == IBID_OPTION_SIZE ? sizes : type == IBID_OPTION_DURATION ? durations : none;
}

const char *quantity_form(enum ibid_option_type type)
{
    return type == IBID_OPTION_SIZE       ? "a size, such as 512KiB or 200MB"
           : type == IBID_OPTION_DURATION ? "a duration with its unit, such as 250ms, 30s, 5m, 2h or 1d"
                                          : "a whole number";
}

static struct ibid_span leading_digits(const char *text)
{
    return ibid_span(text, strspn(text, "0123456789"));
}

bool quantity_parse(enum ibid_option_type type, const char *text, uint64_t *value)
{
    enum { MAX_DECIMALS = 3 };
    const struct ibid_span whole = leading_digits(text);
    const char *rest = text + whole.size;
    uint64_t thousandths = 0;

    if (!ibid_span_to_number(whole, value))
        return false;
    if (*rest == '.' && type != IBID_OPTION_NUMBER) {
        const struct ibid_span decimals = leading_digits(rest + 1);
        if (decimals.size > MAX_DECIMALS || !ibid_span_to_number(decimals, &thousandths))
            return false;
        for (size_t i = decimals.size; i < MAX_DECIMALS; i++)
            thousandths *= 10;
        rest += 1 + decimals.size;
    }
    for (const struct unit *unit = units_of(type); unit->name; unit++)
        if (ibid_span_is_nocase(ibid_span_trim(ibid_span_of(rest)), unit->name))
            return !(thousandths && unit->worth == 1) &&
                   !__builtin_mul_overflow(*value, unit->worth, value) &&
                   !__builtin_add_overflow(*value, thousandths * unit->worth / 1000, value);
    return false;
}

bool ibid_size_read(const char *text, uint64_t *size)
{
    return quantity_parse(IBID_OPTION_SIZE, text, size);
}

struct quantity_text quantity_spell(enum ibid_option_type type, uint64_t value)
{
    const struct unit *unit = units_of(type);
    struct quantity_text spelled;

    while (unit[1].name && (value == 0 || value % unit->worth != 0))
        unit++;
    snprintf(spelled.text, sizeof spelled.text, "%" PRIu64 "%s", value / unit->worth, unit->name);
    return spelled;
}
