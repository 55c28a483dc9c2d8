#include "fetch.h"

#include "files.h"
#include "greeting.h"
#include "progress.h"
#include "wire.h"

#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

/* A batch grows while it comes quickly, and shrinks when it is slow. */
enum { IN_FLIGHT = 4, LEAST_BATCH = 8 << 10, FIRST_BATCH = 32 << 10, MOST_BATCH = 2 << 20, MOST_IDS = 16384 };
#define QUICK (4 * IBID_SECOND)
#define SLOW (20 * IBID_SECOND)

/* A small reply is likely to be for a slow line, where time spent compressing is time saved. */
enum { SMALL_REPLY = 256 << 10, THOROUGH_LEVEL = 12, QUICK_LEVEL = 3 };

/* zstd yields only whole blocks, so a block ends with the blob that brings it to this size. Ending one at
 * every small blob would cost more in tables than a cut could waste. */
enum { LEAST_BLOCK = 8 << 10 };

enum { MOST_WINDOW_BITS = 24, MOST_LENGTH_SIZE = 10, MOST_REFUSALS = 6 };

struct batch {
    const struct want *wants; /* those not yet answered */
    size_t count;
    uint64_t asked_at;

    /* Of the call under way. */
    struct call *call;
    ZSTD_DCtx *expander;
    struct ibid_buffer plain; /* the front of the next blob */
    size_t asked_for;
    bool is_whole;
};

struct fetching {
    struct fetch *fetch;
    struct ibid_error *error;
    struct progress progress;
    uint64_t done, left;
    size_t batch_size;
    struct batch batches[IN_FLIGHT];
};

static void ask(const struct fetching *fetching, struct batch *batch)
{
    const struct fetch *fetch = fetching->fetch;
    struct ibid_buffer request = {0};

    ibid_buffer_add_byte(&request, VERB_FETCH);
    put_bytes(&request, &fetch->space->id, DIGEST_SIZE);
    put_number(&request, fetching->left);
    for (size_t i = 0; i < batch->count; i++)
        put_bytes(&request, batch->wants[i].id, SHORT_ID_SIZE);
    batch->call = call_begin(fetch->job, fetch->peer, &request);
    batch->expander = ibid_allocated(ZSTD_createDCtx());
    batch->asked_for = batch->count;
    batch->is_whole = false;
    ZSTD_DCtx_setParameter(batch->expander, ZSTD_d_windowLogMax, MOST_WINDOW_BITS);
}

static void forget_call(struct batch *batch)
{
    batch->call = NULL;
    ZSTD_freeDCtx(batch->expander);
    ibid_buffer_free(&batch->plain);
}

static void give_up(struct batch *batch)
{
    call_abandon(batch->call);
    forget_call(batch);
}

static bool fail_as_malformed(const struct fetching *fetching)
{
    return ibid_fail(fetching->error, "%s sent a malformed batch", fetching->fetch->peer);
}

static bool take_blob(struct fetching *fetching, const struct want *want, struct ibid_span blob)
{
    struct fetch *fetch = fetching->fetch;
    const struct digest digest = digest_of(blob);

    if (blob.size > MAX_BLOB_SIZE || (blob.size && memcmp(&digest, want->id, SHORT_ID_SIZE) != 0))
        return ibid_fail(fetching->error, "%s sent a blob that does not match its CID", fetch->peer);
    fetch->taken += blob.size > 0;
    fetch->absent += blob.size == 0;
    fetching->done += want->size;
    fetching->left -= want->size;
    return !blob.size || fetch->take(fetch, blob, fetching->error);
}

/* Moves the batch on past each blob that has been expanded to its end. */
static bool take_whole_blobs(struct fetching *fetching, struct batch *batch)
{
    struct cursor in = {.rest = ibid_buffer_span(&batch->plain)};
    size_t used = 0;

    for (struct ibid_span blob = get_text(&in); !in.broken && batch->count; blob = get_text(&in)) {
        batch->count--;
        if (!take_blob(fetching, batch->wants++, blob))
            return false;
        used = batch->plain.size - in.rest.size;
    }
    ibid_buffer_drop(&batch->plain, used);
    return batch->plain.size <= (batch->count ? MOST_LENGTH_SIZE + MAX_BLOB_SIZE : 0) ||
           fail_as_malformed(fetching);
}

/* After a failure the call is given up, since the rest of its reply could not be read. */
static bool take_arrivals(struct fetching *fetching, struct batch *batch)
{
    const size_t room = ZSTD_DStreamOutSize();
    struct ibid_buffer arrived = call_drain(batch->call);
    ZSTD_inBuffer in = {arrived.data, arrived.size, 0};
    bool going = true;

    fetching->fetch->bytes += arrived.size;
    for (bool is_backed_up = false; going && (in.pos < in.size || is_backed_up);) {
        ZSTD_outBuffer out = {ibid_buffer_reserve(&batch->plain, room), room, 0};
        const size_t expected = ZSTD_decompressStream(batch->expander, &out, &in);
        ibid_allocated(ZSTD_getErrorCode(expected) == ZSTD_error_memory_allocation ? NULL : batch);
        batch->plain.size += out.pos;
        going = ZSTD_isError(expected) || batch->is_whole ? fail_as_malformed(fetching)
                                                          : take_whole_blobs(fetching, batch);
        batch->is_whole = expected == 0;
        is_backed_up = out.pos == room && !batch->is_whole;
    }
    ibid_buffer_free(&arrived);
    if (!going)
        give_up(batch);
    return going;
}

/* The replies share the line, so the later ones are coming too. */
static bool take_all_arrivals(struct fetching *fetching)
{
    for (size_t i = 0; i < IN_FLIGHT; i++)
        if (fetching->batches[i].call && !take_arrivals(fetching, &fetching->batches[i]))
            return false;
    return true;
}

/* Sees the batch's call to its end. Gives its status, or 0 if what came could not be taken. */
static unsigned hear_reply(struct fetching *fetching, struct batch *batch)
{
    struct ibid_buffer nothing = {0};

    while (!call_wait(batch->call, IBID_SECOND)) {
        if (!take_all_arrivals(fetching))
            return 0;
        progress_note(&fetching->progress, fetching->done, fetching->left);
    }
    if (!take_arrivals(fetching, batch))
        return 0;
    const unsigned status = call_finish(batch->call, &nothing, fetching->error);
    const bool is_answer = batch->is_whole && !batch->plain.size && batch->count < batch->asked_for;
    const bool is_sound = status != 200 || is_answer || fail_as_malformed(fetching);

    forget_call(batch);
    ibid_buffer_free(&nothing);
    return is_sound ? status : 0;
}

static void adapt_size(struct fetching *fetching, uint64_t took)
{
    if (took < QUICK)
        fetching->batch_size = MIN(2 * fetching->batch_size, MOST_BATCH);
    else if (took > SLOW)
        fetching->batch_size = MAX(fetching->batch_size / 2, LEAST_BATCH);
}

/* What a busy peer refused, or a full reply left out, is asked for again. */
static bool finish_batch(struct fetching *fetching, struct batch *batch)
{
    for (unsigned refusals = 0;; ask(fetching, batch)) {
        const unsigned status = hear_reply(fetching, batch);
        if (status == STATUS_EXHAUSTED && refusals < MOST_REFUSALS) {
            if (!job_sleep(fetching->fetch->job, IBID_SECOND << refusals++ >> 1, fetching->error))
                return false;
        } else if (status != 200) {
            return false;
        } else if (!batch->count) {
            break;
        }
    }
    adapt_size(fetching, job_clock() - batch->asked_at);
    progress_note(&fetching->progress, fetching->done, fetching->left);
    return true;
}

/* Keeps what has come of the calls that are still open. The first failure stays the one reported. */
static void salvage(struct fetching *fetching)
{
    struct ibid_error *first = fetching->error;
    struct ibid_error later;

    fetching->error = &later;
    for (struct batch *batch = fetching->batches; batch < fetching->batches + IN_FLIGHT; batch++)
        if (batch->call && take_arrivals(fetching, batch))
            give_up(batch);
    fetching->error = first;
}

static bool keep_to_rate(const struct fetching *fetching, uint64_t bytes_before)
{
    const struct fetch *fetch = fetching->fetch;
    const uint64_t due =
        fetching->progress.began_at +
        (fetch->rate ? (fetch->bytes - bytes_before) * 1000 / fetch->rate * IBID_MILLISECOND : 0);
    const uint64_t now = job_clock();

    return due <= now || job_sleep(fetch->job, due - now, fetching->error);
}

static struct batch begin_batch(const struct fetching *fetching, const struct want *wants, size_t count)
{
    const struct fetch *fetch = fetching->fetch;
    const uint64_t room =
        fetch->rate ? MIN(fetching->batch_size, fetch->rate / IN_FLIGHT) : fetching->batch_size;
    struct batch batch = {.wants = wants, .count = 1, .asked_at = job_clock()};

    for (uint64_t size = wants[0].size;
         batch.count < MIN(count, MOST_IDS) && (size += wants[batch.count].size) <= room;)
        batch.count++;
    ask(fetching, &batch);
    return batch;
}

bool fetch_all(struct fetch *fetch, const struct want *wants, size_t count, struct ibid_error *error)
{
    struct fetching fetching = {.fetch = fetch,
                                .error = error,
                                .progress = progress_begin(fetch->job, fetch->activity),
                                .batch_size = FIRST_BATCH};
    const uint64_t bytes_before = fetch->bytes;
    struct batch *batches = fetching.batches;
    size_t begun = 0, finished = 0, next = 0;
    bool going = true;

    for (size_t i = 0; i < count; i++)
        fetching.left += wants[i].size;
    while (going && (next < count || finished < begun)) {
        if (next < count && begun - finished < IN_FLIGHT) {
            batches[begun % IN_FLIGHT] = begin_batch(&fetching, wants + next, count - next);
            next += batches[begun++ % IN_FLIGHT].count;
        } else {
            going = finish_batch(&fetching, &batches[finished++ % IN_FLIGHT]) &&
                    (next == count || keep_to_rate(&fetching, bytes_before));
        }
    }
    salvage(&fetching);
    return going;
}

static void compress_block(ZSTD_CCtx *compressor, struct ibid_span plain, bool is_last,
                           struct ibid_buffer *reply)
{
    const size_t room = ZSTD_CStreamOutSize();
    ZSTD_inBuffer in = {plain.data, plain.size, 0};

    for (size_t unwritten = 1; unwritten;) {
        ZSTD_outBuffer out = {ibid_buffer_reserve(reply, room), room, 0};
        unwritten = ZSTD_compressStream2(compressor, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_flush);
        ibid_allocated(ZSTD_isError(unwritten) ? NULL : reply);
        reply->size += out.pos;
    }
}

static void compress_blobs(struct ibid_span plain, struct ibid_buffer *reply)
{
    ZSTD_CCtx *compressor = ibid_allocated(ZSTD_createCCtx());
    struct cursor in = {.rest = plain};

    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
                           plain.size <= SMALL_REPLY ? THOROUGH_LEVEL : QUICK_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(compressor, plain.size);
    do {
        const struct ibid_span from = in.rest;
        while (in.rest.size && from.size - in.rest.size < LEAST_BLOCK)
            get_text(&in);
        compress_block(compressor, ibid_span(from.data, from.size - in.rest.size), !in.rest.size, reply);
    } while (in.rest.size);
    ZSTD_freeCCtx(compressor);
}

bool fetch_answer(struct library *library, const struct account *reader, struct ibid_span request,
                  struct ibid_buffer *reply)
{
    struct cursor in = {.rest = request};
    struct ibid_buffer plain = {0};
    struct ibid_buffer blob = {0};
    struct digest id;

    get_bytes(&in, &id, sizeof id);
    const uint64_t wanted = get_number(&in);
    if (in.broken || in.rest.size % SHORT_ID_SIZE)
        return false;
    struct space *space = library_find(library, &id);
    const struct set *view = space_lock_view(space, &(struct scope){0}, reader);
    /* One that may not be read is empty, just like one that is absent. */
    for (; in.rest.size && plain.size < FULL_FETCH; blob.size = 0) {
        space_read_blob(space, view, (const uint8_t *)get_span(&in, SHORT_ID_SIZE).data, &blob);
        put_text(&plain, ibid_buffer_span(&blob));
    }
    if (view->count) {
        space->served += plain.size;
        space->wanted = wanted - MIN(wanted, plain.size);
    }
    space_unlock_view(space);

    compress_blobs(ibid_buffer_span(&plain), reply);
    ibid_buffer_free(&blob);
    ibid_buffer_free(&plain);
    return true;
}
