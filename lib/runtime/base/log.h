#ifndef RUNTIME_BASE_LOG_H
#define RUNTIME_BASE_LOG_H

#include <ibid/log.h>

enum log_format { LOG_TEXT, LOG_JSON };

/* Drops lines below `level`; at first that is IBID_INFO. */
void log_set_level(enum ibid_level level);
void log_set_format(enum log_format format);

/* One fact of a line: a text, or a number if that is NULL. */
struct ibid_log_field {
    const char *name;
    const char *text;
    uint64_t number;
};

/* Writes a line whatever the level, with `kind` in the level's place. */
void ibid_log_fields(const char *kind, const struct ibid_log_field *fields, size_t count);

#endif
