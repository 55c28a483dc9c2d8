#include "codec/archive.h"

#include "base/version.h"
#include "codec/record.h"

#include <stdlib.h>

/* One transaction's worth, which bounds the memory that sealed copies take. */
enum { BATCH_WEIGHT = 2 << 20, BATCH_RECORDS = 256 };

struct batch {
    struct store_job job;
    struct archive *archive;
    struct ibid_buffer forgotten;
    struct record records[BATCH_RECORDS];
    size_t count;
    bool written;
    struct ibid_error error;
};

static void write_batch(struct store_job *job, const struct store *store)
{
    struct batch *batch = IBID_OWNER(job, struct batch, job);
    const uint64_t *forgotten = (const uint64_t *)batch->forgotten.data;
    const size_t removals = batch->forgotten.size / sizeof *forgotten;
    const size_t count = removals + batch->count;
    struct ibid_change *changes = ibid_resize(NULL, count, sizeof *changes);
    uint8_t(*keys)[RECORD_KEY_SIZE] = ibid_resize(NULL, count, RECORD_KEY_SIZE);
    struct ibid_buffer values[BATCH_RECORDS] = {0};

    for (size_t i = 0; i < count; i++) {
        record_key(i < removals ? forgotten[i] : batch->records[i - removals].number, keys[i]);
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

    if (!archive->writing && !ibid_timer_running(&archive->timer))
        ibid_timer_start(&archive->timer, archive->write_after);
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
    if (archive->backlog)
        ibid_timer_start(&archive->timer, 0);
    else if (has_changes(archive))
        schedule(&archive->pool);
}

static void start_batch(void *context)
{
    struct archive *archive = context;
    struct batch *batch = ibid_alloc(sizeof *batch);
    size_t weight = 0;

    /* A round takes only what had changed when it began, so a busy node still writes once per interval. */
    if (!archive->backlog)
        IBID_LIST_EACH (reference, &archive->pool.unsaved, struct reference, unsaved)
            archive->backlog++;
    IBID_LIST_EACH (reference, &archive->pool.unsaved, struct reference, unsaved) {
        if (!archive->backlog || batch->count == BATCH_RECORDS || weight > BATCH_WEIGHT)
            break;
        if (!reference->stored_as)
            reference->stored_as = ++archive->last_number;
        record_from_reference(&batch->records[batch->count++], reference);
        ibid_list_remove(&reference->unsaved);
        weight += reference->weight;
        archive->backlog--;
    }
    if (ibid_list_empty(&archive->pool.unsaved))
        archive->backlog = 0;
    batch->job = (struct store_job){.run = write_batch, .done = finish_batch};
    batch->archive = archive;
    batch->forgotten = archive->pool.forgotten;
    archive->pool.forgotten = (struct ibid_buffer){0};
    archive->writing = true;
    store_submit(archive->store, &batch->job);
}

void archive_init(struct archive *archive, struct store *store, const struct handler_list *handlers,
                  size_t limit, uint64_t write_after)
{
    *archive = (struct archive){.store = store, .write_after = write_after};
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
        ibid_buffer_add(&restoring->archive->pool.forgotten, ibid_span(&record.number, sizeof record.number));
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
        ibid_buffer_add(&pool->forgotten, ibid_span(&reference->stored_as, sizeof reference->stored_as));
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
        ibid_log(IBID_WARNING, "%zu stored references are " LATER_VERSION ", and are left unused",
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
    archive->write_after = 0;
    if (ibid_timer_running(&archive->timer))
        ibid_timer_start(&archive->timer, 0);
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
