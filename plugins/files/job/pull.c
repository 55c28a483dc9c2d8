#include "pull.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "../reconcile/binary.h"
#include "fetch.h"
#include "greeting.h"
#include "state.h"
#include "tree.h"

#include <search.h>
#include <stdlib.h>

enum { USUAL_RECORD_SIZE = 200, MOST_LISTINGS = 4 };

static bool resolve(struct job *job, struct pull *pull, struct account *owner, struct ibid_error *error)
{
    struct ibid_buffer request = {0};
    struct ibid_buffer reply = {0};

    ibid_buffer_add_byte(&request, VERB_RESOLVE);
    put_number(&request, pull->follows);
    ibid_buffer_add(&request, ibid_span_of(pull->name));
    bool resolved = converse(job, pull->peer, &request, &reply, error) == 200;
    pull->is_absent = resolved && reply.size != sizeof *owner;
    if (pull->is_absent) {
        char *account = account_text(&job->files->library.own.account);
        resolved = ibid_fail(
            error, "%s has no folder %s that this node may read; its readers must include everyone or %s",
            pull->peer, pull->name, account);
        free(account);
    }
    if (resolved)
        memcpy(owner, reply.data, sizeof *owner);
    ibid_buffer_free(&reply);
    return resolved;
}

/* Replaces `ranges` with the next message, which is empty at the end. */
static bool run_round(struct fetch *fetch, const struct set *held, struct ranges *ranges,
                      struct ibid_buffer *lacking, struct ibid_error *error)
{
    struct ibid_buffer request = {0};
    struct ibid_buffer reply = {0};
    struct ranges answer = {0};

    ibid_buffer_add_byte(&request, VERB_RECONCILE);
    put_bytes(&request, &fetch->space->id, DIGEST_SIZE);
    ranges_write(ranges, &request);
    ranges_free(ranges);
    const bool answered = converse(fetch->job, fetch->peer, &request, &reply, error) == 200 &&
                          (ranges_read(ibid_buffer_span(&reply), &answer) ||
                           ibid_fail(error, "%s sent malformed ranges", fetch->peer));
    if (answered)
        reconcile_continue(held, &answer, &binary_form, lacking, ranges);
    ranges_free(&answer);
    ibid_buffer_free(&reply);
    return answered;
}

/* Only records are reconciled. They name their chunks, so those at time 0 are skipped. */
static bool find_lacking_records(struct fetch *fetch, struct ibid_buffer *lacking, struct ibid_error *error)
{
    struct set held = {0};
    struct ranges ranges = {0};
    bool going = true;

    IBID_LIST_EACH (version, &fetch->space->versions, struct version, link)
        set_add(&held, version->record.signed_at, &version->place.digest);
    set_seal(&held);
    reconcile_begin(&held, &(struct bound){.time = 1}, &binary_form, &ranges);
    for (unsigned round = 0; going && ranges.count; round++)
        going = round < MAX_ROUNDS ? run_round(fetch, &held, &ranges, lacking, error)
                                   : ibid_fail(error, "%s and this node still differ after %d rounds",
                                               fetch->peer, MAX_ROUNDS);
    ranges_free(&ranges);
    set_free(&held);
    return going;
}

static bool fail_at(struct ibid_span path, struct ibid_error *error)
{
    return ibid_fail(error, "%.*s: %s", IBID_SPAN_ARGS(path), error->text);
}

static bool take_record(struct fetch *fetch, struct ibid_span blob, struct ibid_error *error)
{
    struct record record;

    if (record_read(blob, &record) && digests_equal(&record.space, &fetch->space->id) &&
        record_is_signed_by(blob, &fetch->space->owner))
        return space_add_record(fetch->space, blob, error) || fail_at(record.path, error);
    return job_leave_out(
        fetch->job, IBID_SPAN("a record"),
        "it is malformed, has a path that is not safe, or is not signed by the folder's writer");
}

/* Of the first file that has it. */
static struct ibid_span path_of_chunk(const struct space *space, const struct chunk *chunk)
{
    IBID_LIST_EACH (version, &space->versions, struct version, link)
        for (size_t i = 0; i < version->record.chunk_count; i++)
            if (digests_equal(&version->record.chunks[i].digest, &chunk->digest))
                return version->record.path;
    return IBID_SPAN("a chunk");
}

static bool take_chunk(struct fetch *fetch, struct ibid_span blob, struct ibid_error *error)
{
    const struct chunk chunk = chunk_of(blob);

    return space_add_chunk(fetch->space, &chunk, blob, error) ||
           fail_at(path_of_chunk(fetch->space, &chunk), error);
}

static bool fetch_wanted(struct fetch *fetch, struct ibid_buffer *wants, struct ibid_error *error)
{
    const bool fetched =
        fetch_all(fetch, (const struct want *)wants->data, wants->size / sizeof(struct want), error);

    ibid_buffer_free(wants);
    return fetched;
}

static void add_want(struct ibid_buffer *wants, const void *id, size_t size)
{
    struct want want = {.size = size};

    memcpy(want.id, id, SHORT_ID_SIZE);
    put_bytes(wants, &want, sizeof want);
}

static bool fetch_lacking_records(struct fetch *fetch, struct ibid_error *error)
{
    struct ibid_buffer lacking = {0};
    struct ibid_buffer wants = {0};
    const bool reconciled = find_lacking_records(fetch, &lacking, error);

    for (size_t at = 0; reconciled && at < lacking.size; at += SHORT_ID_SIZE)
        add_want(&wants, lacking.data + at, USUAL_RECORD_SIZE);
    ibid_buffer_free(&lacking);
    fetch->activity = "listing";
    fetch->take = take_record;
    return reconciled && fetch_wanted(fetch, &wants, error);
}

/* A record that is listed and then absent has been superseded meanwhile, and its file must not be missed. */
static bool fetch_records(struct fetch *fetch, struct ibid_error *error)
{
    for (unsigned listing = 0; listing < MOST_LISTINGS; listing++) {
        fetch->absent = 0;
        if (!fetch_lacking_records(fetch, error))
            return false;
        if (!fetch->absent)
            return true;
    }
    return job_leave_out(fetch->job, IBID_SPAN("a record"), "it keeps changing at the peer");
}

static int compare_chunks(const void *a, const void *b)
{
    return memcmp(a, b, DIGEST_SIZE);
}

static void keep(void *item)
{
    (void)item;
}

/* In the order of their files, so that like compresses with like. */
static bool fetch_chunks(struct fetch *fetch, struct ibid_texts ignore, struct ibid_error *error)
{
    struct ibid_buffer wants = {0};
    void *listed = NULL;

    IBID_LIST_EACH (version, &fetch->space->versions, struct version, link) {
        const size_t count = path_is_ignored(ignore, version->record.path) ? 0 : version->record.chunk_count;
        for (size_t i = 0; i < count; i++) {
            const struct chunk *chunk = &version->record.chunks[i];
            if (!space_has_chunk(fetch->space, chunk) &&
                *(const void **)ibid_allocated(tsearch(chunk, &listed, compare_chunks)) == chunk)
                add_want(&wants, &chunk->digest, chunk_size(chunk));
        }
    }
    tdestroy(listed, keep);
    fetch->activity = "fetching";
    fetch->take = take_chunk;
    return fetch_wanted(fetch, &wants, error);
}

/* A chunk is absent, too, if its file was published anew meanwhile. Then there is a newer record to go by. */
static bool fetch_folder(struct fetch *fetch, struct ibid_texts ignore, struct ibid_error *error)
{
    for (unsigned listing = 0; listing < MOST_LISTINGS; listing++) {
        const uint64_t changes = fetch->space->changes;
        if (!fetch_records(fetch, error))
            return false;
        if (listing && fetch->space->changes == changes)
            break;
        fetch->absent = 0;
        if (!fetch_chunks(fetch, ignore, error))
            return false;
        if (!fetch->absent)
            break;
    }
    return true;
}

static bool check_writer(const struct pull *pull, const struct account *owner, struct ibid_error *error)
{
    if (readers_include(&pull->writers, owner))
        return true;
    char *account = account_text(owner);
    ibid_fail(error, "%s's folder %s is written by %s, which is not among the writers", pull->peer,
              pull->name, account);
    free(account);
    return false;
}

bool pull(struct job *job, struct pull *pull, struct ibid_error *error)
{
    struct fetch fetch = {.job = job, .peer = pull->peer, .rate = pull->rate};
    struct account owner;
    uint64_t reclaimed;

    if (!greet(job, pull->peer, &owner, error) || (!pull->owner && !resolve(job, pull, &owner, error)))
        return false;
    if (pull->owner)
        owner = *pull->owner;
    if (!check_writer(pull, &owner, error) ||
        !(fetch.space = library_get(&job->files->library, &owner, pull->name, error)) ||
        !job_claim(job, fetch.space, error))
        return false;
    const bool pulled = fetch_folder(&fetch, pull->placement.ignore, error) &&
                        space_save(fetch.space, false, &reclaimed, error) &&
                        place(job, fetch.space, &pull->placement, error);
    space_release(fetch.space);
    pull->bytes = fetch.bytes;
    pull->is_news = fetch.taken > 0;
    return pulled;
}
