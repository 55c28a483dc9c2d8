#ifndef RUNTIME_BASE_LOG_H
#define RUNTIME_BASE_LOG_H

#include <ibid/log.h>

enum log_format { LOG_TEXT, LOG_JSON };

/* Drops lines below `level`; at first that is IBID_INFO. */
void log_set_level(enum ibid_level level);
void log_set_format(enum log_format format);

#endif
