#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { LONGEST_MESSAGE = 1024 };

static enum ibid_level least_level = IBID_INFO;

void log_set_level(enum ibid_level level)
{
    least_level = level;
}

/* Allocates nothing, since it also reports that memory has run out. */
void ibid_log(enum ibid_level level, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warning", "error"};
    char message[LONGEST_MESSAGE];
    char line[64 + 4 * LONGEST_MESSAGE];
    va_list arguments;
    struct tm calendar;

    if (level < least_level)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    const time_t now = time(NULL);
    size_t size = strftime(line, sizeof line, "%FT%TZ ", gmtime_r(&now, &calendar));
    size += (size_t)sprintf(line + size, "%s: ", level_names[level]);
    for (const unsigned char *c = (const unsigned char *)message; *c; c++)
        size += (size_t)sprintf(line + size, *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
    line[size++] = '\n';
    fwrite(line, 1, size, stderr);
}

bool ibid_fail(struct ibid_error *error, const char *format, ...)
{
    struct ibid_error fresh;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    *error = fresh;
    return false;
}
