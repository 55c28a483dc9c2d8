/* An array of JSON objects as a table, with each column as wide as it needs to be. */
#ifndef CLI_VIEW_LISTING_H
#define CLI_VIEW_LISTING_H

#include "cli/view/figures.h"

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };
enum { MOST_COLUMNS = 12 };

struct column {
    const char *heading;
    const char *member; /* of the row, which `write` is given; NULL gives it the whole row */
    figure_writer *write;
    enum alignment alignment;
};

struct listing {
    struct column columns[MOST_COLUMNS]; /* those not used have no heading */
    figure_writer *write_notes;          /* adds whole lines under a row; may be NULL */
};

/* Adds a blank line and the table, or nothing if there are no rows. */
void listing_write(struct ibid_buffer *out, const struct listing *listing, const json_t *rows);

#endif
