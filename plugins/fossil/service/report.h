/* A sync in words, for the user. The caller frees each line. */
#ifndef FOSSIL_SERVICE_REPORT_H
#define FOSSIL_SERVICE_REPORT_H

#include "service/run.h"

/* `elapsed` is the time since the sync began. */
char *report_progress(const struct tally *tally, const struct carrier *carrier, uint64_t elapsed);
char *report_summary(const struct tally *tally, const struct carrier *carrier, uint64_t elapsed);

#endif
