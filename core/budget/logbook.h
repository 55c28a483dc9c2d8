/* The file in which budgets' readings outlive the process. */
#ifndef BUDGET_LOGBOOK_H
#define BUDGET_LOGBOOK_H

#include "budget/meter.h"

#include <ibid/buffer.h>

/* Adds one reading to the text of a logbook, which begins empty. */
void logbook_add(struct ibid_buffer *text, const char *name, const struct meter_reading *reading);

/* These two block. The file is replaced whole or not at all. */
bool logbook_write(const char *folder, struct ibid_span text, struct ibid_error *error);

/* False if a later version wrote the file, which must then not be replaced. Blocks. */
bool logbook_check_version(const char *folder, struct ibid_error *error);

typedef void logbook_visitor(void *context, const char *name, const struct meter_reading *reading);

/* Visits every sound line, even if it fails for another. A missing file is no error. */
bool logbook_read(const char *folder, logbook_visitor *visit, void *context, struct ibid_error *error);

#endif
