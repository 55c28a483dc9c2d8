/* Reconcile in both forms, and records. Whatever is answered must itself be well formed. */
#include "fuzz.h"

#include "../../plugins/files/reconcile_json.h"
#include "files_rig.h"

#include <jansson.h>
#include <stdlib.h>

enum { RECORDS = 100 };

static struct shelf shelf;

static void remove_shelf(void)
{
    shelf_remove(&shelf);
}

static struct shelf *stocked_shelf(void)
{
    if (shelf.space)
        return &shelf;
    shelf = shelf_new();
    atexit(remove_shelf);
    for (unsigned i = 0; i < RECORDS; i++) {
        char *path = ibid_format("logs/%u/%u", i % 3, i);
        shelf_add(&shelf, &(struct record){
                              .signed_at = 1 + i / 4, .path = ibid_span_of(path), .readers.everyone = true});
        free(path);
    }
    return &shelf;
}

/* In place of library.c: a space's id is a hash, so any will do. */
struct space *library_find(struct library *library, const struct digest *id)
{
    (void)library;
    (void)id;
    return stocked_shelf()->space;
}

FUZZ_TARGET(reconcile_json)
{
    struct ibid_buffer reply = {0};
    const bool accepted = reconcile_json_answer(NULL, input, &reply) == 200;
    json_t *json = json_loadb(reply.data, reply.size, 0, NULL);

    REQUIRE(json_object_get(json, accepted ? "ranges" : "error"));
    json_decref(json);
    ibid_buffer_free(&reply);
    return accepted;
}

/* Frees them. */
static void require_readable(struct ranges *ranges)
{
    struct ibid_buffer bytes = {0};
    struct ranges read = {0};

    ranges_write(ranges, &bytes);
    REQUIRE(ranges_read(ibid_buffer_span(&bytes), &read) && read.count == ranges->count);
    ranges_free(&read);
    ranges_free(ranges);
    ibid_buffer_free(&bytes);
}

/* The input is taken both as a question and as an answer. */
FUZZ_TARGET(reconcile_binary)
{
    static struct set set;
    struct ranges heard = {0}, answer = {0}, next = {0};
    struct ibid_buffer lacking = {0};
    const bool accepted = ranges_read(input, &heard);

    if (!set.count) {
        for (uint64_t i = 0; i < RECORDS; i++) {
            const struct digest digest = numbered_digest(i);
            set_add(&set, i / 4, &digest);
        }
        set_seal(&set);
    }
    if (accepted) {
        reconcile_answer(&set, &heard, &binary_form, &answer);
        require_readable(&answer);
        reconcile_continue(&set, &heard, &binary_form, &lacking, &next);
        require_readable(&next);
    }
    ranges_free(&heard);
    ibid_buffer_free(&lacking);
    return accepted;
}

FUZZ_TARGET(files_record)
{
    struct ibid_buffer bytes = {0};
    struct record record, again;

    if (!record_read(input, &record))
        return false;
    char *path = ibid_format("/%.*s/", IBID_SPAN_ARGS(record.path));
    REQUIRE(strlen(path) == record.path.size + 2 && !strstr(path, "/../") && !strstr(path, "//"));
    free(path);
    record_write(&record, &stocked_shelf()->owner, &bytes);
    REQUIRE(record_read(ibid_buffer_span(&bytes), &again));
    REQUIRE(ibid_span_equal(again.path, record.path) && again.size == record.size &&
            again.mode == record.mode);
    ibid_buffer_free(&bytes);
    return true;
}
