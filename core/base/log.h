#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <ibid/log.h>

/* Drops lines below `level`; at first that is IBID_INFO. Call it before any thread starts. */
void log_set_level(enum ibid_level level);

#endif
