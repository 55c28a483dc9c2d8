#include "fetch.h"

#include "files.h"
#include "greeting.h"
#include "progress.h"
#include "wire.h"

#include <sys/param.h>
#include <zstd.h>

/* A batch grows while it comes quickly, and shrinks when a cut would waste too long. */
enum { IN_FLIGHT = 4, LEAST_BATCH = 8 << 10, FIRST_BATCH = 32 << 10, MOST_BATCH = 2 << 20, MOST_IDS = 16384 };
#define QUICK (4 * IBID_SECOND)
#define SLOW (20 * IBID_SECOND)

/* A small reply is likely to be for a slow line, where time spent compressing is time saved. */
enum { SMALL_REPLY = 256 << 10, THOROUGH_LEVEL = 12, QUICK_LEVEL = 3 };

struct batch {
    const struct want *wants;
    size_t count;
    struct call *call;
    uint64_t asked_at;
};

struct fetching {
    struct fetch *fetch;
    struct ibid_error *error;
    struct progress progress;
    uint64_t done, left;
    size_t batch_size;
};

static struct ibid_buffer request_for(const struct fetching *fetching, const struct want *wants, size_t count)
{
    struct ibid_buffer request = {0};

    ibid_buffer_add_byte(&request, VERB_FETCH);
    put_bytes(&request, &fetching->fetch->space->id, DIGEST_SIZE);
    put_number(&request, fetching->left);
    for (size_t i = 0; i < count; i++)
        put_bytes(&request, wants[i].id, SHORT_ID_SIZE);
    return request;
}

static bool expand(struct ibid_span reply, struct ibid_buffer *plain)
{
    const unsigned long long size = ZSTD_getFrameContentSize(reply.data, reply.size);

    if (size > MAX_FETCH_SIZE)
        return false;
    plain->size = ZSTD_decompress(ibid_buffer_reserve(plain, size), size, reply.data, reply.size);
    return plain->size == size;
}

/* Moves the batch on past the blobs that the reply answers, of which there must be at least one. */
static bool take_reply(struct fetching *fetching, struct batch *batch, struct ibid_span reply)
{
    struct fetch *fetch = fetching->fetch;
    struct ibid_buffer plain = {0};
    bool taken = (expand(reply, &plain) && plain.size) ||
                 ibid_fail(fetching->error, "%s sent a malformed batch", fetch->peer);

    fetch->bytes += reply.size;
    for (struct cursor in = {.rest = ibid_buffer_span(&plain)}; taken && in.rest.size && batch->count;
         batch->count--) {
        const struct want *want = batch->wants++;
        const struct ibid_span blob = get_text(&in);
        const struct digest digest = digest_of(blob);
        if (in.broken || blob.size > MAX_BLOB_SIZE ||
            (blob.size && memcmp(&digest, want->id, SHORT_ID_SIZE) != 0))
            taken = ibid_fail(fetching->error, "%s sent a blob that does not match its CID", fetch->peer);
        else if (blob.size)
            taken = fetch->take(fetch, blob, fetching->error);
        fetch->taken += blob.size > 0;
        fetch->absent += blob.size == 0;
        fetching->done += want->size;
        fetching->left -= want->size;
    }
    ibid_buffer_free(&plain);
    return taken;
}

/* What a busy peer refused, or a full reply left out, is asked for again. */
static bool finish_batch(struct fetching *fetching, struct batch *batch)
{
    struct fetch *fetch = fetching->fetch;
    struct ibid_buffer reply = {0};

    while (!call_wait(batch->call, IBID_SECOND))
        progress_note(&fetching->progress, fetching->done, fetching->left);
    const unsigned status = call_finish(batch->call, &reply, fetching->error);
    const uint64_t took = job_clock() - batch->asked_at;
    bool going = status == STATUS_EXHAUSTED ||
                 (status == 200 && take_reply(fetching, batch, ibid_buffer_span(&reply)));

    while (going && batch->count) {
        struct ibid_buffer request = request_for(fetching, batch->wants, batch->count);
        going = converse(fetch->job, fetch->peer, &request, &reply, fetching->error) == 200 &&
                take_reply(fetching, batch, ibid_buffer_span(&reply));
    }
    ibid_buffer_free(&reply);
    if (took < QUICK)
        fetching->batch_size = MIN(2 * fetching->batch_size, MOST_BATCH);
    else if (took > SLOW)
        fetching->batch_size = MAX(fetching->batch_size / 2, LEAST_BATCH);
    progress_note(&fetching->progress, fetching->done, fetching->left);
    return going;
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
    struct ibid_buffer request = request_for(fetching, wants, batch.count);
    batch.call = call_begin(fetch->job, fetch->peer, &request);
    return batch;
}

bool fetch_all(struct fetch *fetch, const struct want *wants, size_t count, struct ibid_error *error)
{
    struct fetching fetching = {fetch, error, progress_begin(fetch->job, fetch->activity), 0, 0, FIRST_BATCH};
    const uint64_t bytes_before = fetch->bytes;
    struct batch batches[IN_FLIGHT];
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
    while (finished < begun)
        call_abandon(batches[finished++ % IN_FLIGHT].call);
    return going;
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

    const size_t room = ZSTD_compressBound(plain.size);
    const size_t size = ZSTD_compress(ibid_buffer_reserve(reply, room), room, plain.data, plain.size,
                                      plain.size <= SMALL_REPLY ? THOROUGH_LEVEL : QUICK_LEVEL);
    ibid_allocated(ZSTD_isError(size) ? NULL : reply);
    reply->size += size;
    ibid_buffer_free(&blob);
    ibid_buffer_free(&plain);
    return true;
}
