#include "ledger.h"

#include "wire.h"

#include <search.h>
#include <stdlib.h>

enum { FEWEST_WORTH_DROPPING = 1000 };

static int compare_notes(const void *first, const void *second)
{
    const struct ibid_span a = ((const struct note *)first)->path;
    const struct ibid_span b = ((const struct note *)second)->path;

    return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.data, b.data, a.size);
}

static void remember(struct ledger *ledger, const struct note *note)
{
    struct note *copy = ibid_alloc(sizeof *copy + note->path.size);

    *copy = *note;
    copy->path.data = memcpy(copy + 1, note->path.data, note->path.size);
    struct note **place = ibid_allocated(tsearch(copy, &ledger->notes, compare_notes));
    if (*place == copy)
        ledger->count++;
    else
        free(*place);
    *place = copy;
    ledger->written++;
}

static struct stamp get_stamp(struct cursor *in)
{
    struct stamp stamp;

    stamp.size = get_number(in);
    stamp.seconds = get_number(in);
    stamp.nanoseconds = get_number(in);
    return stamp;
}

static void load(void *context, enum entry_kind kind, const struct place *place, struct ibid_span bytes)
{
    struct cursor in = {.rest = bytes};
    struct note note = {.path = get_text(&in)};

    (void)place;
    get_bytes(&in, &note.record, sizeof note.record);
    note.stamp = get_stamp(&in);
    note.stamp_before = get_stamp(&in);
    note.is_placed = get_number(&in);
    if (kind == ENTRY_NOTE && cursor_finished(&in))
        remember(context, &note);
}

static void put_stamp(struct ibid_buffer *out, struct stamp stamp)
{
    put_number(out, stamp.size);
    put_number(out, stamp.seconds);
    put_number(out, stamp.nanoseconds);
}

static bool write_note(struct log *log, const struct note *note, struct ibid_error *error)
{
    struct ibid_buffer bytes = {0};

    put_text(&bytes, note->path);
    put_bytes(&bytes, &note->record, sizeof note->record);
    put_stamp(&bytes, note->stamp);
    put_stamp(&bytes, note->stamp_before);
    put_number(&bytes, note->is_placed);
    struct place place = {.digest = digest_of(ibid_buffer_span(&bytes))};
    const bool written = log_add(log, ENTRY_NOTE, ibid_buffer_span(&bytes), &place, error);
    ibid_buffer_free(&bytes);
    return written;
}

bool ledger_open(struct ledger *ledger, const char *path, struct ibid_error *error)
{
    *ledger = (struct ledger){0};
    return log_open(&ledger->log, path, load, ledger, error);
}

void ledger_close(struct ledger *ledger)
{
    tdestroy(ledger->notes, free);
    log_close(&ledger->log);
}

const struct note *ledger_find(const struct ledger *ledger, struct ibid_span path)
{
    struct note *const *place = tfind(&(struct note){.path = path}, &ledger->notes, compare_notes);
    return place ? *place : NULL;
}

bool ledger_add(struct ledger *ledger, const struct note *note, struct ibid_error *error)
{
    if (!write_note(&ledger->log, note, error))
        return false;
    remember(ledger, note);
    return true;
}

struct copying {
    struct log successor;
    bool complete;
    struct ibid_error *error;
};

static void copy_note(const void *node, VISIT visit, void *context)
{
    struct copying *copying = context;

    if (copying->complete && (visit == postorder || visit == leaf))
        copying->complete = write_note(&copying->successor, *(struct note *const *)node, copying->error);
}

bool ledger_save(struct ledger *ledger, struct ibid_error *error)
{
    struct copying copying = {.error = error};

    if (ledger->written < 3 * ledger->count + FEWEST_WORTH_DROPPING)
        return log_sync(&ledger->log, error);
    copying.complete = log_begin_successor(&ledger->log, &copying.successor, error);
    twalk_r(ledger->notes, copy_note, &copying);
    ledger->written = ledger->count;
    return log_end_successor(&ledger->log, &copying.successor, copying.complete, error);
}
