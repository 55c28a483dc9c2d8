#include "codec/archive.h"

#include "codec/record.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <sys/param.h>

/* One transaction's worth, which bounds the memory that sealed copies take. */
enum { MOST_BATCH_COST = 4 << 20, BATCH_RECORDS = 256 };

/* A batch takes this share of an hour's writes, unless it is one record. One record may take up to half. */
enum { BATCHES_IN_AN_HOUR = 120, SECONDS_IN_AN_HOUR = 3600 };

/* A store writes whole pages, and writes both the old and the new value twice: to its log, and in place. */
enum { PAGE = 4096, BATCH_COST = 4 * PAGE, COPIES = 2 };

struct batch {
    struct store_job job;
    struct archive *archive;
    struct ibid_buffer forgotten;
    struct record records[BATCH_RECORDS];
    size_t count;
    uint64_t cost; /* about the bytes that it makes the store write */
    bool written;
    struct ibid_error error;
};

static void write_batch(struct store_job *job, const struct store *store)
{
    struct batch *batch = IBID_OWNER(job, struct batch, job);
    const struct forgotten *forgotten = (const struct forgotten *)batch->forgotten.data;
    const size_t removals = batch->forgotten.size / sizeof *forgotten;
    const size_t count = removals + batch->count;
    struct ibid_change *changes = ibid_resize(NULL, count, sizeof *changes);
    uint8_t(*keys)[RECORD_KEY_SIZE] = ibid_resize(NULL, count, RECORD_KEY_SIZE);
    struct ibid_buffer values[BATCH_RECORDS] = {0};

    for (size_t i = 0; i < count; i++) {
        record_key(i < removals ? forgotten[i].number : batch->records[i - removals].number, keys[i]);
        changes[i] = (struct ibid_change){.key = ibid_span(keys[i], RECORD_KEY_SIZE), .remove = i < removals};
    }
    for (size_t i = 0; i < batch->count; i++) {
        record_write(&batch->records[i], &values[i]);
        changes[removals + i].value = ibid_buffer_span(&values[i]);
    }
    batch->written = store->plugin->apply(store->state, changes, count, false, &batch->error);
    /* A full store must still let go of what is gone. */
    if (!batch->written && removals)
        store->plugin->apply(store->state, changes, removals, false, &(struct ibid_error){0});
    for (size_t i = 0; i < batch->count; i++)
        ibid_buffer_free(&values[i]);
    free(keys);
    free(changes);
}

static bool has_changes(const struct archive *archive)
{
    return !ibid_list_empty(&archive->pool.unsaved) || archive->pool.forgotten.size;
}

static void schedule(struct reference_pool *pool)
{
    struct archive *archive = IBID_OWNER(pool, struct archive, pool);
    const uint64_t now = ibid_loop_now(archive->timer.loop);

    if (!archive->writing && !ibid_timer_running(&archive->timer))
        ibid_timer_start(&archive->timer,
                         archive->hurried ? 0
                                          : MAX(now + archive->pace.write_after, archive->rested_at) - now);
}

static void finish_batch(struct store_job *job)
{
    struct batch *batch = IBID_OWNER(job, struct batch, job);
    struct archive *archive = batch->archive;

    if (!batch->written && !archive->failing)
        ibid_log(IBID_WARNING, "cannot store references, so a restart will cost more bytes: %s",
                 batch->error.text);
    archive->failing = !batch->written;
    archive->writing = false;
    for (size_t i = 0; i < batch->count; i++)
        record_clear(&batch->records[i]);
    ibid_buffer_free(&batch->forgotten);
    free(batch);
    if (has_changes(archive))
        schedule(&archive->pool);
}

static uint64_t cost_of(size_t old_size, size_t new_size)
{
    return COPIES * (old_size + new_size) + (old_size || new_size > PAGE / 4 ? 2 * PAGE : 0);
}

/* Counts a change in the batch if it fits. One that could never fit waits for shutdown. */
static bool take_on(struct batch *batch, uint64_t cost)
{
    const struct archive *archive = batch->archive;
    const uint64_t hourly = archive->hurried ? UINT64_MAX : archive->pace.hourly_writes;

    if (cost > hourly / 2 ||
        (batch->cost > BATCH_COST && batch->cost + cost > MIN(hourly / BATCHES_IN_AN_HOUR, MOST_BATCH_COST)))
        return false;
    batch->cost += cost;
    return true;
}

static void take_forgotten(struct batch *batch, struct reference_pool *pool)
{
    struct forgotten *all = (struct forgotten *)pool->forgotten.data;
    size_t left = 0;

    for (size_t i = 0; i < pool->forgotten.size / sizeof *all; i++) {
        if (take_on(batch, cost_of(all[i].size, 0)))
            ibid_buffer_add(&batch->forgotten, ibid_span(&all[i], sizeof *all));
        else
            all[left++] = all[i];
    }
    pool->forgotten.size = left * sizeof *all;
}

static void take_unsaved(struct batch *batch, struct reference_pool *pool)
{
    IBID_LIST_EACH (reference, &pool->unsaved, struct reference, unsaved) {
        const size_t size = record_size_of(reference);
        if (batch->count == BATCH_RECORDS)
            return;
        if (!take_on(batch, cost_of(reference->stored_size, size)))
            continue;
        if (!reference->stored_as)
            reference->stored_as = ++batch->archive->last_number;
        reference->stored_size = size;
        record_from_reference(&batch->records[batch->count++], reference);
        ibid_list_remove(&reference->unsaved);
    }
}

/* Removals go first, so that the store never holds much more than the pool. */
static void start_batch(void *context)
{
    struct archive *archive = context;
    struct batch *batch = ibid_alloc(sizeof *batch);

    batch->job = (struct store_job){.run = write_batch, .done = finish_batch};
    batch->archive = archive;
    batch->cost = BATCH_COST;
    take_forgotten(batch, &archive->pool);
    take_unsaved(batch, &archive->pool);
    if (batch->cost == BATCH_COST) {
        free(batch);
        return;
    }
    archive->rested_at = ibid_loop_now(archive->timer.loop) + batch->cost * SECONDS_IN_AN_HOUR * 1000 /
                                                                  archive->pace.hourly_writes *
                                                                  IBID_MILLISECOND;
    archive->writing = true;
    store_submit(archive->store, &batch->job);
}

void archive_init(struct archive *archive, struct store *store, const struct handler_list *handlers,
                  size_t limit, struct archive_pace pace)
{
    *archive = (struct archive){.store = store, .pace = pace};
    reference_pool_init(&archive->pool, handlers, limit);
    archive->pool.changed = schedule;
    ibid_timer_init(&archive->timer, store->loop, start_batch, archive);
}

struct restoring {
    struct archive *archive;
    const struct keyring *keyring;
    struct ibid_buffer records;
    size_t unreadable;
    size_t later;
};

static bool gather(void *context, struct ibid_span key, struct ibid_span value)
{
    struct restoring *restoring = context;
    struct record record = {.number = record_number(key)};

    if (!record.number)
        return false;
    restoring->archive->last_number = record.number;
    if (record_is_later(value)) {
        restoring->later++;
    } else if (record_read(&record, value, restoring->keyring)) {
        ibid_buffer_add(&restoring->records, ibid_span(&record, sizeof record));
    } else {
        reference_pool_forget(&restoring->archive->pool, record.number, value.size);
        restoring->unreadable++;
        record_clear(&record);
    }
    return true;
}

static int by_age(const void *a, const void *b)
{
    const struct record *first = a;
    const struct record *second = b;

    return (first->asked_at > second->asked_at) - (first->asked_at < second->asked_at);
}

static void adopt(struct references *references, const struct record *record)
{
    struct reference_pool *pool = references->pool;
    struct lane *lane = lane_use(references, record->request);
    struct reference *reference = lane_add(lane, record->request);

    if (reference->stored_as)
        reference_pool_forget(pool, reference->stored_as, reference->stored_size);
    references->secret = record->secret;
    reference->stored_as = record->number;
    reference->asked_at = record->asked_at;
    reference->accepted = true;
    for (unsigned slot = 0; slot < REPLY_SLOTS; slot++) {
        document_assign(&reference->replies[slot], record->replies[slot]);
        reference->latest_at[slot] = record->latest_at[slot];
        if (record->replies[slot] && record->latest_at[slot] > lane->latest_at[slot]) {
            document_assign(&lane->latest[slot], record->replies[slot]);
            lane->latest_at[slot] = record->latest_at[slot];
        }
        if (pool->clock < record->latest_at[slot])
            pool->clock = record->latest_at[slot];
    }
    if (pool->clock < record->asked_at)
        pool->clock = record->asked_at;
    reference->stored_size = record_size_of(reference);
    reference_changed(reference);
    ibid_list_remove(&reference->unsaved);
    reference_release(reference);
    lane_release(lane);
}

void archive_restore(struct archive *archive, const struct keyring *keyring, archive_home *home,
                     void *context)
{
    struct restoring restoring = {.archive = archive, .keyring = keyring};
    const struct store *store = archive->store;
    uint8_t first_key[RECORD_KEY_SIZE];
    struct ibid_error error;

    record_key(1, first_key);
    if (!store->plugin->scan(store->state, ibid_span(first_key, sizeof first_key), gather, &restoring,
                             &error))
        ibid_log(IBID_WARNING, "cannot read all the stored references: %s", error.text);
    if (restoring.unreadable)
        ibid_log(IBID_WARNING, "dropping %zu stored references that are damaged or whose secret is gone",
                 restoring.unreadable);
    if (restoring.later)
        ibid_log(IBID_WARNING, "%zu stored references are " IBID_LATER_VERSION ", and are left unused",
                 restoring.later);

    struct record *records = (struct record *)restoring.records.data;
    const size_t count = restoring.records.size / sizeof *records;
    if (count)
        qsort(records, count, sizeof *records, by_age);
    for (size_t i = 0; i < count; i++) {
        adopt(home(context, records[i].peer, records[i].role), &records[i]);
        record_clear(&records[i]);
    }
    ibid_buffer_free(&restoring.records);
    ibid_timer_stop(&archive->timer);
    if (has_changes(archive))
        schedule(&archive->pool);
}

void archive_hurry(struct archive *archive)
{
    archive->hurried = true;
    ibid_timer_stop(&archive->timer);
    if (has_changes(archive))
        schedule(&archive->pool);
}

bool archive_is_idle(const struct archive *archive)
{
    return !archive->writing && !has_changes(archive);
}

void archive_destroy(struct archive *archive)
{
    ibid_timer_stop(&archive->timer);
    ibid_buffer_free(&archive->pool.forgotten);
}
