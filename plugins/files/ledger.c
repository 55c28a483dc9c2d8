#include "ledger.h"

#include "wire.h"

#include <stdlib.h>

enum { NOTE_VERSION = 1 };

void ledger_close(struct ledger *ledger)
{
    ibid_buffer_free(&ledger->unsaved);
}

static void put_key(struct ibid_buffer *out, const struct ledger *ledger, struct ibid_span path)
{
    put_bytes(out, &ledger->id, SHORT_ID_SIZE);
    ibid_buffer_add(out, path);
}

static struct stamp get_stamp(struct cursor *in)
{
    struct stamp stamp;

    stamp.size = get_number(in);
    stamp.seconds = get_number(in);
    stamp.nanoseconds = get_number(in);
    return stamp;
}

static bool get_note(struct ibid_span bytes, struct note *note)
{
    struct cursor in = {.rest = bytes};
    const uint64_t version = get_number(&in);

    get_bytes(&in, &note->record, sizeof note->record);
    note->stamp = get_stamp(&in);
    note->stamp_before = get_stamp(&in);
    note->is_placed = get_number(&in);
    return version == NOTE_VERSION && cursor_finished(&in);
}

bool ledger_find(struct ledger *ledger, struct ibid_span path, struct note *note)
{
    struct ibid_buffer key = {0}, value = {0};

    put_key(&key, ledger, path);
    if (!ledger->has_failed)
        ledger->has_failed = !ibid_map_get(ledger->map, ibid_buffer_span(&key), &value, &ledger->failure);
    const bool found = get_note(ibid_buffer_span(&value), note);
    ibid_buffer_free(&key);
    ibid_buffer_free(&value);
    return found;
}

static void put_stamp(struct ibid_buffer *out, struct stamp stamp)
{
    put_number(out, stamp.size);
    put_number(out, stamp.seconds);
    put_number(out, stamp.nanoseconds);
}

static void put_note(struct ibid_buffer *out, const struct note *note)
{
    put_number(out, NOTE_VERSION);
    put_bytes(out, &note->record, sizeof note->record);
    put_stamp(out, note->stamp);
    put_stamp(out, note->stamp_before);
    put_number(out, note->is_placed);
}

void ledger_set(struct ledger *ledger, struct ibid_span path, const struct note *note)
{
    struct ibid_buffer value = {0};

    if (note)
        put_note(&value, note);
    put_number(&ledger->unsaved, SHORT_ID_SIZE + path.size);
    put_key(&ledger->unsaved, ledger, path);
    put_text(&ledger->unsaved, ibid_buffer_span(&value));
    ledger->unsaved_count++;
    ibid_buffer_free(&value);
}

bool ledger_save(struct ledger *ledger, struct ibid_error *error)
{
    const size_t count = ledger->unsaved_count;
    struct cursor in = {.rest = ibid_buffer_span(&ledger->unsaved)};

    if (ledger->has_failed)
        return ibid_fail(error, "%s", ledger->failure.text);
    if (!count)
        return true;
    struct ibid_change *changes = ibid_resize(NULL, count, sizeof *changes);
    for (size_t i = 0; i < count; i++) {
        changes[i].key = get_text(&in);
        changes[i].value = get_text(&in);
        changes[i].remove = changes[i].value.size == 0;
    }
    const bool saved = ibid_map_apply(ledger->map, changes, count, true, error);
    free(changes);
    ledger->unsaved.size = ledger->unsaved_count = 0;
    return saved;
}
