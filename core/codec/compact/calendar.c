#include "codec/compact/calendar.h"

#include <time.h>

/* In a pattern, a letter of UNITS is a digit of that unit, 'N' and 'W' are the letters of a month's and a
 * weekday's name, and '_' is a 'T' or a space. */
#define UNITS "YMDhms"
enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, UNIT_COUNT };
enum { NAME_SIZE = 3, SECONDS_IN_DAY = 86400 };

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

static int month_named(const char *name)
{
    for (int month = 0; month < 12; month++)
        if (memcmp(months + NAME_SIZE * month, name, NAME_SIZE) == 0)
            return month + 1;
    return 0;
}

static bool match(const char *pattern, const char *text, int units[UNIT_COUNT], uint8_t *marks)
{
    for (size_t i = 0; pattern[i]; i++) {
        const char *unit = strchr(UNITS, pattern[i]);
        if (unit && text[i] >= '0' && text[i] <= '9')
            units[unit - UNITS] = 10 * units[unit - UNITS] + (text[i] - '0');
        else if (pattern[i] == 'N' && pattern[i - 1] != 'N')
            units[MONTH] = month_named(text + i);
        else if (pattern[i] == '_' && (text[i] == 'T' || text[i] == ' '))
            *marks = text[i] == 'T' ? MARK_CAPITAL : 0;
        else if (pattern[i] != 'N' && pattern[i] != 'W' &&
                 (unit || pattern[i] == '_' || pattern[i] != text[i]))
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
        (units[YEAR] < 1970 || units[MONTH] < 1 || units[MONTH] > 12 || units[DAY] < 1))
        return false;

    struct tm date = {.tm_year = units[YEAR] - 1900, .tm_mon = units[MONTH] - 1, .tm_mday = units[DAY]};
    const int64_t midnight = notation == NOTATION_CLOCK ? 0 : timegm(&date);
    *number =
        (struct number){.value.digits = midnight + (units[HOUR] * 60 + units[MINUTE]) * 60 + units[SECOND],
                        .style = {.notation = (uint8_t)notation, .marks = marks},
                        .begin = (uint32_t)begin,
                        .end = (uint32_t)end};
    return true;
}

char *calendar_spell(char *out, int64_t seconds, struct style style)
{
    struct tm date;

    if (style.notation > NOTATION_HTTP_TIME ||
        (style.notation == NOTATION_CLOCK && seconds >= SECONDS_IN_DAY) ||
        !gmtime_r(&(time_t){(time_t)seconds}, &date) || date.tm_year > 9999 - 1900)
        return NULL;
    int units[UNIT_COUNT] = {date.tm_year + 1900, date.tm_mon + 1, date.tm_mday,
                             date.tm_hour,        date.tm_min,     date.tm_sec};
    const char *pattern = patterns[style.notation].text;
    const size_t size = strlen(pattern);
    size_t month_letter = NAME_SIZE * (size_t)(date.tm_mon + 1);

    for (size_t i = size; i-- > 0;) {
        const char *unit = strchr(UNITS, pattern[i]);
        out[i] = pattern[i];
        if (unit) {
            out[i] = (char)('0' + units[unit - UNITS] % 10);
            units[unit - UNITS] /= 10;
        } else if (pattern[i] == 'N') {
            out[i] = months[--month_letter];
        } else if (pattern[i] == 'W') {
            out[i] = weekdays[NAME_SIZE * (size_t)date.tm_wday + i];
        } else if (pattern[i] == '_') {
            out[i] = style.marks & MARK_CAPITAL ? 'T' : ' ';
        }
    }
    return out + size;
}
