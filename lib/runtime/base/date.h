/* Dates as the log, the status and the commands show them. */
#ifndef RUNTIME_BASE_DATE_H
#define RUNTIME_BASE_DATE_H

#include <time.h>

struct ibid_date_text {
    char text[32];
};

/* In UTC, as 2000-01-01T00:00:00Z; empty if the calendar has no such date. Allocates nothing. */
struct ibid_date_text ibid_date_spell(time_t date);

#endif
