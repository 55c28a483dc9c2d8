#include "ledger.h"

#include "../format/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOTE_VERSION = 1 };

struct digest ledger_id(const struct digest *space, const char *directory)
{
    struct ibid_buffer both = {0};

    put_bytes(&both, space, sizeof *space);
    ibid_buffer_add(&both, ibid_span_of(directory));
    const struct digest id = digest_of(ibid_buffer_span(&both));
    ibid_buffer_free(&both);
    return id;
}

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

    get_bytes(&in, &note->content, sizeof note->content);
    note->stamp = get_stamp(&in);
    note->stamp_before = get_stamp(&in);
    note->is_placed = get_number(&in);
    return version == NOTE_VERSION && cursor_finished(&in);
}

/* A note of a later version fails the ledger, so that nothing is saved over it. */
static void fetch(struct ledger *ledger, struct ibid_span path, struct ibid_buffer *value)
{
    struct ibid_buffer key = {0};

    if (ledger->has_failed)
        return;
    put_key(&key, ledger, path);
    ledger->has_failed = !ibid_map_get(ledger->map, ibid_buffer_span(&key), value, &ledger->failure);
    if (get_number(&(struct cursor){.rest = ibid_buffer_span(value)}) > NOTE_VERSION)
        ledger->has_failed = !ibid_fail(
            &ledger->failure, "the notes on %s are from a later version of ibid: upgrade", ledger->directory);
    ibid_buffer_free(&key);
}

bool ledger_find(struct ledger *ledger, struct ibid_span path, struct note *note)
{
    struct ibid_buffer value = {0};

    fetch(ledger, path, &value);
    const bool found = get_note(ibid_buffer_span(&value), note);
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
    put_bytes(out, &note->content, sizeof note->content);
    put_stamp(out, note->stamp);
    put_stamp(out, note->stamp_before);
    put_number(out, note->is_placed);
}

/* An empty value removes the key. */
static void add_change(struct ledger *ledger, struct ibid_span path, struct ibid_buffer *value)
{
    put_number(&ledger->unsaved, SHORT_ID_SIZE + path.size);
    put_key(&ledger->unsaved, ledger, path);
    put_text(&ledger->unsaved, ibid_buffer_span(value));
    ledger->unsaved_count++;
    ibid_buffer_free(value);
}

void ledger_set(struct ledger *ledger, struct ibid_span path, const struct note *note)
{
    struct ibid_buffer value = {0};

    if (note)
        put_note(&value, note);
    add_change(ledger, path, &value);
}

uint64_t ledger_find_number(struct ledger *ledger, struct ibid_span path)
{
    struct ibid_buffer value = {0};

    fetch(ledger, path, &value);
    struct cursor in = {.rest = ibid_buffer_span(&value)};
    const uint64_t version = get_number(&in);
    const uint64_t number = get_number(&in);
    ibid_buffer_free(&value);
    return version == NOTE_VERSION && cursor_finished(&in) ? number : 0;
}

void ledger_set_number(struct ledger *ledger, struct ibid_span path, uint64_t number)
{
    struct ibid_buffer value = {0};

    if (number) {
        put_number(&value, NOTE_VERSION);
        put_number(&value, number);
    }
    add_change(ledger, path, &value);
}

/* It has the empty path, so it comes just before its directory's notes. */
static void add_heading(struct ledger *ledger)
{
    struct ibid_buffer value = {0};

    put_number(&value, NOTE_VERSION);
    ibid_buffer_add(&value, ibid_span_of(ledger->directory));
    add_change(ledger, IBID_SPAN(""), &value);
}

static bool heads_what_has_vanished(struct ibid_span heading)
{
    struct cursor in = {.rest = heading};
    const uint64_t version = get_number(&in);
    char *directory = ibid_copy(in.rest);
    const bool has_vanished = version == NOTE_VERSION && access(directory, F_OK) != 0 && errno == ENOENT;

    free(directory);
    return has_vanished;
}

/* Makes `context` the ledger of the first directory that has vanished, with all its keys to be removed. */
static bool gather_vanished(void *context, struct ibid_span key, struct ibid_span value)
{
    struct ledger *vanished = context;

    if (!vanished->unsaved_count) {
        if (key.size != SHORT_ID_SIZE || !heads_what_has_vanished(value))
            return true;
        memcpy(&vanished->id, key.data, SHORT_ID_SIZE);
    }
    if (key.size < SHORT_ID_SIZE || memcmp(&vanished->id, key.data, SHORT_ID_SIZE) != 0)
        return false;
    ledger_set(vanished, ibid_span_after(key, SHORT_ID_SIZE), NULL);
    return true;
}

static bool apply_unsaved(const struct ledger *ledger, struct ibid_error *error)
{
    const size_t count = ledger->unsaved_count;
    struct cursor in = {.rest = ibid_buffer_span(&ledger->unsaved)};
    struct ibid_change *changes = ibid_resize(NULL, count, sizeof *changes);

    for (size_t i = 0; i < count; i++) {
        changes[i].key = get_text(&in);
        changes[i].value = get_text(&in);
        changes[i].remove = changes[i].value.size == 0;
    }
    const bool applied = ibid_map_apply(ledger->map, changes, count, true, error);
    free(changes);
    return applied;
}

static bool forget_one_vanished(struct ibid_map *map)
{
    struct ledger vanished = {.map = map};
    struct ibid_error ignored;
    const bool forgot = ibid_map_scan(map, IBID_SPAN(""), gather_vanished, &vanished, &ignored) &&
                        vanished.unsaved_count && apply_unsaved(&vanished, &ignored);

    ledger_close(&vanished);
    return forgot;
}

bool ledger_save(struct ledger *ledger, struct ibid_error *error)
{
    struct ibid_buffer heading = {0};
    bool saved;

    /* Not every note is looked up before it is set, but the heading has the version of them all. */
    fetch(ledger, IBID_SPAN(""), &heading);
    ibid_buffer_free(&heading);
    if (ledger->has_failed)
        return ibid_fail(error, "%s", ledger->failure.text);
    if (!ledger->unsaved_count)
        return true;
    add_heading(ledger);
    /* Not sooner, since a directory that is missing may only be unmounted. */
    while (!(saved = apply_unsaved(ledger, error)) && forget_one_vanished(ledger->map))
        continue;
    ledger->unsaved.size = ledger->unsaved_count = 0;
    return saved;
}
