#include "pull.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "../reconcile/reconcile.h"
#include "greeting.h"
#include "listing.h"
#include "state.h"
#include "tree.h"

#include <search.h>
#include <stdlib.h>

enum { MOST_LISTINGS = 4 };

struct pulling {
    struct fetch fetch;
    bool is_from_owner;
    struct ibid_buffer forgotten; /* texts: paths whose record here its owner no longer knows */
};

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
        char *account = account_text(&job->files->registry.own.account);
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

static bool fail_at(struct ibid_span path, struct ibid_error *error)
{
    return ibid_fail(error, "%.*s: %s", IBID_SPAN_ARGS(path), error->text);
}

/* The owner itself gives an older record than is held only if it has forgotten the newer. */
static bool take_record(struct fetch *fetch, struct ibid_span blob, struct ibid_error *error)
{
    struct pulling *pulling = IBID_OWNER(fetch, struct pulling, fetch);
    const uint64_t changes = fetch->space->changes;
    struct record record;

    if (!space_read_record(fetch->space, blob, &record))
        return job_leave_out(
            fetch->job, IBID_SPAN("a record"),
            "it is malformed, has a path that is not safe, or is not signed by the folder's writer");
    if (!space_add_record(fetch->space, blob, error))
        return fail_at(record.path, error);
    if (fetch->space->changes != changes)
        return true;
    if (pulling->is_from_owner)
        put_text(&pulling->forgotten, record.path);
    else
        job_say(fetch->job, IBID_CHANNEL_NOTE, "%.*s is older at %s, so it stays as it is here",
                IBID_SPAN_ARGS(record.path), fetch->peer);
    return true;
}

/* Shows the owner the records of the next paths, as many as fit in a call. Returns its status. */
static unsigned remind_owner(struct fetch *fetch, struct ibid_reader *paths, struct ibid_error *error)
{
    struct ibid_buffer request = {0};
    struct ibid_buffer reply = {0};

    ibid_buffer_add_byte(&request, VERB_REMIND);
    put_bytes(&request, &fetch->space->id, DIGEST_SIZE);
    const size_t empty_size = request.size;
    for (struct ibid_reader next = *paths; next.rest.size; *paths = next) {
        const struct version *held = space_version(fetch->space, take_text(&next));
        if (!held)
            continue;
        if (request.size > empty_size && request.size + held->extent.size > MAX_MESSAGE_SIZE)
            break;
        put_text(&request, ibid_span(held->bytes, held->extent.size));
    }
    const unsigned status = converse(fetch->job, fetch->peer, &request, &reply, error);
    ibid_buffer_free(&reply);
    return status;
}

/* Has the owner sign what it has now as later than what it forgot. Empties `forgotten` if it cannot. */
static bool settle_forgotten(struct pulling *pulling, struct ibid_error *error)
{
    struct ibid_reader paths = {.rest = ibid_buffer_span(&pulling->forgotten)};

    while (paths.rest.size) {
        struct ibid_reader refused = paths;
        const unsigned status = remind_owner(&pulling->fetch, &paths, error);
        if (status == 200)
            continue;
        if (status != STATUS_UNKNOWN_CALL && status != STATUS_TOO_LARGE)
            return false;
        while (refused.rest.size)
            job_leave_out(
                pulling->fetch.job, take_text(&refused),
                "the peer's version counts as older than the one here, as after a restore from a backup; "
                "upgrade the peer and push from it");
        pulling->forgotten.size = 0;
        break;
    }
    return true;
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

/* A record that is listed and then absent has been superseded meanwhile, and its file must not be missed. */
static bool fetch_records(struct fetch *fetch, struct ibid_error *error)
{
    struct pulling *pulling = IBID_OWNER(fetch, struct pulling, fetch);

    for (unsigned listing = 0; listing < MOST_LISTINGS; listing++) {
        fetch->absent = pulling->forgotten.size = 0;
        fetch->take = take_record;
        if (!fetch_lacking_records(fetch, false, error) || !settle_forgotten(pulling, error))
            return false;
        if (!fetch->absent && !pulling->forgotten.size)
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
    struct pulling pulling = {.fetch = {.job = job, .peer = pull->peer, .rate = pull->rate}};
    struct fetch *fetch = &pulling.fetch;
    struct account peer, owner;
    uint64_t reclaimed;

    if (!greet(job, pull->peer, &peer, error) || (!pull->owner && !resolve(job, pull, &owner, error)))
        return false;
    if (pull->owner)
        owner = *pull->owner;
    if (!check_writer(pull, &owner, error) ||
        !(fetch->space = registry_get(&job->files->registry, &owner, pull->name, error)) ||
        !job_claim(job, fetch->space, error))
        return false;
    pulling.is_from_owner = accounts_equal(&peer, &owner);
    const bool fetched = fetch_folder(fetch, pull->placement.ignore, error) &&
                         space_save(fetch->space, false, &reclaimed, error);
    pull->space = fetched && !job->problems ? fetch->space : NULL;
    const bool placed = fetched && place(job, fetch->space, &pull->placement, error);
    space_release(fetch->space);
    ibid_buffer_free(&pulling.forgotten);
    pull->bytes = fetch->bytes;
    pull->is_news = fetch->taken > 0;
    return placed;
}
