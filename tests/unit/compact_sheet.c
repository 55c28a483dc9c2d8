#include "compact_sheet.h"

#include "compact_rig.h"

#include <ibid/bytes.h>
#include <inttypes.h>
#include <time.h>

/* Text that is nearly a number or a time, or is one only just. */
static const char *const oddities[] = {
    "",
    "-0",
    "-0.0",
    "0.000",
    "00",
    "+7",
    "1.",
    ".5",
    "1e400",
    "1e-370",
    "9.9e370",
    "0e0",
    "0.0E+00",
    "12e3",
    "1.50e01",
    "1,23",
    "0,123",
    "1,234,5678",
    "NaN",
    "null",
    "24:00:00",
    "23:59:60",
    "caf\xc3\xa9 -3",
    "1.2.3.4",
    "7-8--9",
    "9223372036854775807",
    "-9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "0.30000000000000004",
    "-2.9999999999999996",
    "0.000000000000000000000000000001",
    "0000000000000000000000000000001",
    "2026-02-30T00:00:00",
    "1969-12-31 23:59:59",
    "9999-12-31T23:59:59.5",
    "2100-03-01T00:00:00.123456789",
    "Xyz, 25 Dec 2026 17:03:00",
    "Tue, 29 Feb 2000 00:00:00",
};

static const char *const integer_formats[] = {
    "%" PRId64, "%08" PRId64, "%+" PRId64, "buoy-%" PRId64 "/7 of 12", "%" PRId64 "000000000000000",
    "%" PRIx64};
static const char *const real_formats[] = {"%.2f", "%g", "%.17g", "%.16g", "%e", "%.3E", "%09.3f", "%.1f kB"};
static const char *const time_formats[] = {"%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.250",
                                           "%a, %d %b %Y %H:%M:%S GMT"};

enum {
    FIRST_REAL = IBID_COUNT_OF(integer_formats),
    FIRST_TIME = FIRST_REAL + IBID_COUNT_OF(real_formats),
    GROUPED = FIRST_TIME + IBID_COUNT_OF(time_formats),
    ODD,
    SPELLINGS = ODD + 3,
};

static void spell(const struct cell *cell, struct ibid_buffer *out)
{
    const uint64_t size = (uint64_t)imaxabs(cell->amount);
    char text[64];
    struct tm date;

    if (cell->spelling < FIRST_REAL) {
        ibid_buffer_printf(out, integer_formats[cell->spelling], cell->amount);
    } else if (cell->spelling < FIRST_TIME) {
        ibid_buffer_printf(out, real_formats[cell->spelling - FIRST_REAL], (double)cell->amount * 0.1);
    } else if (cell->spelling < GROUPED) {
        gmtime_r(&(time_t){(time_t)(size % INT32_MAX)}, &date);
        ibid_buffer_add(out, ibid_span(text, strftime(text, sizeof text,
                                                      time_formats[cell->spelling - FIRST_TIME], &date)));
    } else if (cell->spelling == GROUPED) {
        ibid_buffer_printf(out, "%" PRId64 ",%03u", cell->amount / 1000, (unsigned)(size % 1000));
    } else {
        ibid_buffer_add(out, ibid_span_of(oddities[size % IBID_COUNT_OF(oddities)]));
    }
}

static size_t below(struct sheet *sheet, size_t bound)
{
    return (size_t)random_below(&sheet->seed, bound);
}

static int64_t any_amount(struct sheet *sheet)
{
    const uint64_t bound = UINT64_C(2) << below(sheet, 60);
    return (int64_t)random_below(&sheet->seed, bound) - (int64_t)(bound / 4);
}

static struct row new_row(struct sheet *sheet)
{
    struct row row = {.id = (unsigned)below(sheet, 9999)};

    for (size_t i = 0; i < SHEET_COLUMNS; i++) {
        row.cells[i].amount = any_amount(sheet);
        row.cells[i].spelling = (unsigned)below(sheet, SPELLINGS);
    }
    return row;
}

struct sheet sheet_start(uint64_t seed, enum body_kind kind, bool is_request)
{
    struct sheet sheet = {.seed = seed, .kind = kind, .is_request = is_request};

    sheet.head = new_row(&sheet);
    for (const size_t count = below(&sheet, SHEET_MOST_ROWS); sheet.count < count; sheet.count++)
        sheet.rows[sheet.count] = new_row(&sheet);
    return sheet;
}

void sheet_end(struct sheet *sheet)
{
    ibid_buffer_free(&sheet->text);
}

static struct row take_row(struct sheet *sheet, size_t place)
{
    const struct row row = sheet->rows[place];

    memmove(&sheet->rows[place], &sheet->rows[place + 1], (--sheet->count - place) * sizeof row);
    return row;
}

static void put_row(struct sheet *sheet, size_t place, struct row row)
{
    memmove(&sheet->rows[place + 1], &sheet->rows[place], (sheet->count++ - place) * sizeof row);
    sheet->rows[place] = row;
}

static void edit(struct sheet *sheet)
{
    enum { NUDGE, LEAP, RESPELL, RESHAPE, INSERT, DUPLICATE, REMOVE, MOVE, SLIDE, EDITS };
    const size_t place = below(sheet, sheet->count + 1);
    const bool in_head = place == sheet->count;
    struct row *row = in_head ? &sheet->head : &sheet->rows[place];
    struct cell *cell = &row->cells[below(sheet, SHEET_COLUMNS)];
    const size_t kind = below(sheet, in_head ? REMOVE : EDITS);

    if (kind == NUDGE) {
        cell->amount += (int64_t)below(sheet, 21) - 10;
    } else if (kind == LEAP) {
        cell->amount = any_amount(sheet);
    } else if (kind == RESPELL) {
        cell->spelling = (unsigned)below(sheet, SPELLINGS);
    } else if (kind == RESHAPE) {
        row->shape = (unsigned)below(sheet, 4);
    } else if (kind == REMOVE) {
        take_row(sheet, place);
    } else if (kind == MOVE || kind == SLIDE) {
        const struct row taken = take_row(sheet, kind == MOVE ? place : 0);
        const size_t landing = kind == MOVE ? below(sheet, sheet->count + 1) : sheet->count;
        put_row(sheet, landing, kind == MOVE ? taken : new_row(sheet));
    } else if (sheet->count < SHEET_MOST_ROWS) {
        put_row(sheet, place, kind == INSERT ? new_row(sheet) : *row);
    }
}

/* A row opens with its id, and a cell with its name. */
static const struct syntax {
    const char *open, *open_row, *open_cell, *close_cell, *close_row, *close;
} syntaxes[] = {
    [BODY_JSON] = {"[", "{\"id\":%u", ",\"%s\":\"", "\"", "},", "null]"},
    [BODY_XML] = {"<?xml version=\"1.0\"?><rows>", "<row id=\"%u\">", "<v n=\"%s\">", "</v>", "</row>\n",
                  "</rows>"},
    [BODY_HTML] = {"<!DOCTYPE html><table>", "<tr id=r%u>", "<td class=%s>", "", "\n", "</table>"},
    [BODY_TEXT] = {"# rows\n", "row%u", " %s=", "", "\n", ""},
    [BODY_RAW] = {"\1\2\3\4\5\6", "\1\2\3%u", "\4\5%s", "\6", "\16\17", ""},
};

static void write_cells(const struct row *row, const struct syntax *syntax, struct ibid_buffer *out)
{
    static const char *const names[] = {"depth", "wind", "seen", "note", "tide", "swell"};

    for (size_t i = 0; i < SHEET_COLUMNS - (row->shape == 3); i++) {
        ibid_buffer_printf(out, syntax->open_cell, names[i + row->shape]);
        spell(&row->cells[i], out);
        ibid_buffer_add(out, ibid_span_of(syntax->close_cell));
    }
}

static void write_head(struct sheet *sheet)
{
    static const struct syntax query = {.open_cell = "&%s="};
    static const struct syntax headers = {.open_cell = "X-%s: (", .close_cell = ")\r\n"};
    struct ibid_buffer *out = &sheet->text;

    if (sheet->is_request) {
        ibid_buffer_add(out, IBID_SPAN("POST /rows?all"));
        const size_t start = out->size;
        write_cells(&sheet->head, &query, out);
        for (size_t i = start; i < out->size; i++)
            if (out->data[i] == ' ')
                out->data[i] = '+';
    }
    ibid_buffer_add(out, sheet->is_request ? IBID_SPAN(" HTTP/1.1\r\n") : IBID_SPAN("200\r\n"));
    write_cells(&sheet->head, &headers, out);
    ibid_buffer_add(out, IBID_SPAN("\r\n"));
}

static void write_body(struct sheet *sheet)
{
    const struct syntax *syntax = &syntaxes[sheet->kind];

    ibid_buffer_add(&sheet->text, ibid_span_of(syntax->open));
    for (const struct row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
        ibid_buffer_printf(&sheet->text, syntax->open_row, row->id);
        write_cells(row, syntax, &sheet->text);
        ibid_buffer_add(&sheet->text, ibid_span_of(syntax->close_row));
    }
    ibid_buffer_add(&sheet->text, ibid_span_of(syntax->close));
}

static void write_binary_body(struct sheet *sheet)
{
    ibid_buffer_add(&sheet->text, IBID_SPAN(BINARY_MAGIC));
    for (const struct row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
        ibid_put_big(&sheet->text, row->id, 2);
        ibid_put_little(&sheet->text, (uint64_t)row->cells[0].amount, 4);
        ibid_put_big(&sheet->text, (uint64_t)row->cells[1].amount << row->cells[1].spelling, 8);
        ibid_put_big(&sheet->text, (uint64_t)row->cells[2].amount, 1);
    }
}

struct ibid_span sheet_next(struct sheet *sheet)
{
    const int64_t step = (int64_t)below(sheet, 3) * 500;

    for (size_t i = 0; i < sheet->count; i++)
        sheet->rows[i].cells[0].amount += step;
    for (size_t edits = below(sheet, 10); edits > 0; edits--)
        edit(sheet);
    sheet->text.size = 0;
    write_head(sheet);
    const size_t head_size = sheet->text.size;
    (sheet->kind == BODY_BINARY ? write_binary_body : write_body)(sheet);
    if (below(sheet, 16) == 0)
        sheet->text.size = head_size + below(sheet, sheet->text.size - head_size);
    return ibid_buffer_span(&sheet->text);
}
