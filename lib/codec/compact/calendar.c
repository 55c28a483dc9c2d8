/* The C library's calendar would not do: its range and its leap seconds vary from one machine to another. */
#include "codec/compact/calendar.h"

/* In a pattern, one of "YMDhms" is a digit of that unit, 'N' and 'W' are the letters of a month's and a
 * weekday's name, and '_' is a 'T' or a space. */
enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, UNIT_COUNT, NO_UNIT = -1 };
enum { NAME_SIZE = 3, MONTHS = 12, WEEKDAYS = 7, SECONDS_IN_DAY = 86400 };
enum { FIRST_YEAR = 1970, FIRST_WEEKDAY = 4, END_YEAR = 10000 };

static const struct pattern {
    const char *text;
    size_t first_digit;
} patterns[] = {
    [NOTATION_CLOCK] = {"hh:mm:ss", 0},
    [NOTATION_ISO_TIME] = {"YYYY-MM-DD_hh:mm:ss", 0},
    [NOTATION_HTTP_TIME] = {"WWW, DD NNN YYYY hh:mm:ss", 5},
};

static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
static const char weekdays[] = "SunMonTueWedThuFriSat";

static int unit_of(char letter)
{
    static const uint8_t from_one['z'] = {['Y'] = YEAR + 1, ['M'] = MONTH + 1,  ['D'] = DAY + 1,
                                          ['h'] = HOUR + 1, ['m'] = MINUTE + 1, ['s'] = SECOND + 1};

    return from_one[(unsigned char)letter] - 1;
}

static int leap_years_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

/* Days from the start of FIRST_YEAR to the start of a month, counted from 1. */
static int64_t days_before(int year, int month)
{
    static const int16_t in_common_year[MONTHS] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};

    return 365 * (year - FIRST_YEAR) + in_common_year[month - 1] + leap_years_before(year + (month > 2)) -
           leap_years_before(FIRST_YEAR);
}

static void set_date(int units[UNIT_COUNT], int64_t days)
{
    int year = FIRST_YEAR + (int)(days / 365);
    int month = MONTHS;

    while (days_before(year, 1) > days)
        year--;
    while (days_before(year, month) > days)
        month--;
    units[YEAR] = year;
    units[MONTH] = month;
    units[DAY] = (int)(days - days_before(year, month)) + 1;
}

static int month_named(const char *name)
{
    for (int month = 0; month < MONTHS; month++)
        if (memcmp(months + NAME_SIZE * month, name, NAME_SIZE) == 0)
            return month + 1;
    return 0;
}

static bool match(const char *pattern, const char *text, int units[UNIT_COUNT], uint8_t *marks)
{
    for (size_t i = 0; pattern[i]; i++) {
        const int unit = unit_of(pattern[i]);
        if (unit != NO_UNIT && text[i] >= '0' && text[i] <= '9')
            units[unit] = 10 * units[unit] + (text[i] - '0');
        else if (pattern[i] == 'N' && pattern[i - 1] != 'N')
            units[MONTH] = month_named(text + i);
        else if (pattern[i] == '_' && (text[i] == 'T' || text[i] == ' '))
            *marks = text[i] == 'T' ? MARK_CAPITAL : 0;
        else if (pattern[i] != 'N' && pattern[i] != 'W' &&
                 (unit != NO_UNIT || pattern[i] == '_' || pattern[i] != text[i]))
            return false;
    }
    return units[HOUR] < 24 && units[MINUTE] < 60 && units[SECOND] < 60;
}

/* What follows a number's first digits rules out all but one notation, and nearly always that one too. */
static enum notation likely_notation(struct ibid_span rest)
{
    if (rest.size < strlen("hh:mm:ss"))
        return NOTATION_PLAIN;
    return rest.data[2] == ':'   ? NOTATION_CLOCK
           : rest.data[4] == '-' ? NOTATION_ISO_TIME
           : rest.data[2] == ' ' ? NOTATION_HTTP_TIME
                                 : NOTATION_PLAIN;
}

bool calendar_scan(struct ibid_span text, size_t from, struct number *number)
{
    const enum notation notation = likely_notation(ibid_span_after(text, number->begin));
    const struct pattern *pattern = &patterns[notation];
    int units[UNIT_COUNT] = {0};
    uint8_t marks = 0;

    if (notation == NOTATION_PLAIN || number->begin - from < pattern->first_digit)
        return false;
    const size_t begin = number->begin - pattern->first_digit;
    const size_t end = begin + strlen(pattern->text);
    if (end > text.size || !match(pattern->text, text.data + begin, units, &marks))
        return false;
    if (notation != NOTATION_CLOCK &&
        (units[YEAR] < FIRST_YEAR || units[MONTH] < 1 || units[MONTH] > MONTHS || units[DAY] < 1))
        return false;

    const int64_t midnight = notation == NOTATION_CLOCK
                                 ? 0
                                 : (days_before(units[YEAR], units[MONTH]) + units[DAY] - 1) * SECONDS_IN_DAY;
    *number =
        (struct number){.value.digits = midnight + (units[HOUR] * 60 + units[MINUTE]) * 60 + units[SECOND],
                        .style = {.notation = (uint8_t)notation, .marks = marks},
                        .begin = (uint32_t)begin,
                        .end = (uint32_t)end};
    return true;
}

char *calendar_spell(char *out, int64_t seconds, struct style style)
{
    const int64_t days = seconds / SECONDS_IN_DAY;
    const int time = (int)(seconds % SECONDS_IN_DAY);
    int units[UNIT_COUNT] = {[HOUR] = time / 3600, [MINUTE] = time / 60 % 60, [SECOND] = time % 60};

    if (style.notation > NOTATION_HTTP_TIME ||
        days >= (style.notation == NOTATION_CLOCK ? 1 : days_before(END_YEAR, 1)))
        return NULL;
    set_date(units, days);
    const char *pattern = patterns[style.notation].text;
    const size_t size = strlen(pattern);
    size_t month_letter = NAME_SIZE * (size_t)units[MONTH];

    for (size_t i = size; i-- > 0;) {
        const int unit = unit_of(pattern[i]);
        out[i] = pattern[i];
        if (unit != NO_UNIT) {
            out[i] = (char)('0' + units[unit] % 10);
            units[unit] /= 10;
        } else if (pattern[i] == 'N') {
            out[i] = months[--month_letter];
        } else if (pattern[i] == 'W') {
            out[i] = weekdays[NAME_SIZE * (size_t)((days + FIRST_WEEKDAY) % WEEKDAYS) + i];
        } else if (pattern[i] == '_') {
            out[i] = style.marks & MARK_CAPITAL ? 'T' : ' ';
        }
    }
    return out + size;
}
