#include "cli/view/listing.h"

#include <sys/param.h>

/* A longer cell pushes the rest of its own row along, and no other. */
enum { WIDEST_COLUMN = 48 };

struct layout {
    const struct column *columns;
    size_t count;
    size_t widths[MOST_COLUMNS];
    struct ibid_buffer cell;
};

/* With no row, the heading. It lasts until the next call. */
static struct ibid_span cell_of(struct layout *layout, size_t place, const json_t *row)
{
    const struct column *column = &layout->columns[place];

    if (!row)
        return ibid_span_of(column->heading);
    layout->cell.size = 0;
    column->write(&layout->cell, column->member ? json_object_get(row, column->member) : row);
    return ibid_buffer_span(&layout->cell);
}

static void widen_for(struct layout *layout, const json_t *row)
{
    for (size_t place = 0; place < layout->count; place++) {
        const size_t size = cell_of(layout, place, row).size;
        if (size > layout->widths[place])
            layout->widths[place] = MIN(size, (size_t)WIDEST_COLUMN);
    }
}

static void write_row(struct ibid_buffer *out, struct layout *layout, const json_t *row)
{
    for (size_t place = 0; place < layout->count; place++) {
        const struct ibid_span cell = cell_of(layout, place, row);
        ibid_buffer_printf(out, layout->columns[place].alignment == ALIGN_RIGHT ? "%*.*s  " : "%-*.*s  ",
                           (int)layout->widths[place], IBID_SPAN_ARGS(cell));
    }
    while (out->data[out->size - 1] == ' ')
        out->size--;
    ibid_buffer_add_byte(out, '\n');
}

void listing_write(struct ibid_buffer *out, const struct listing *listing, const json_t *rows)
{
    struct layout layout = {.columns = listing->columns};

    if (json_array_size(rows) == 0)
        return;
    while (layout.count < MOST_COLUMNS && layout.columns[layout.count].heading)
        layout.count++;
    widen_for(&layout, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        widen_for(&layout, json_array_get(rows, i));

    ibid_buffer_add_byte(out, '\n');
    write_row(out, &layout, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        write_row(out, &layout, json_array_get(rows, i));
        if (listing->write_notes)
            listing->write_notes(out, json_array_get(rows, i));
    }
    ibid_buffer_free(&layout.cell);
}
