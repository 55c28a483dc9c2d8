#include "storage.h"

#include <ibid/bytes.h>
#include <stdlib.h>

#define FIRST_PAUSE (250 * IBID_MILLISECOND)
#define LONGEST_PAUSE (5 * IBID_SECOND)
/* A store that takes the probe but not the removals writes much at each try. */
#define LONGEST_REMOVAL_PAUSE (300 * IBID_SECOND)

/* A record that is stored and removed again, to learn whether the store can grow. */
#define PROBE_KEY "\xffprobe"
enum { PROBE_SIZE = 32 << 10 };

static void on_pause_over(void *context);

bool storage_init(struct storage *storage, struct ibid_node *node, const char *folder,
                  struct ibid_error *error)
{
    *storage = (struct storage){.loop = ibid_node_loop(node), .map = ibid_map_new(node, folder, error)};
    ibid_list_init(&storage->jobs);
    ibid_timer_init(&storage->retry, storage->loop, on_pause_over, storage);
    return storage->map != NULL;
}

static void start_first_task(struct storage *storage);

static void run_task(void *context)
{
    struct map_task *task = ((struct storage *)context)->running;

    task->run(task);
}

static void finish_task(void *context)
{
    struct storage *storage = context;
    struct map_task *task = storage->running;

    ibid_list_remove(&task->link);
    start_first_task(storage);
    task->done(task);
}

static void start_first_task(struct storage *storage)
{
    storage->running = IBID_LIST_FIRST(&storage->jobs, struct map_task, link);
    if (storage->running)
        ibid_loop_work(storage->loop, run_task, finish_task, storage);
}

static void submit_task(struct storage *storage, struct map_task *task)
{
    ibid_list_append(&storage->jobs, &task->link);
    if (!storage->running)
        start_first_task(storage);
}

static bool get(struct ibid_map *map, struct storage_job *job)
{
    if (!ibid_map_get(map, ibid_buffer_span(&job->get), &job->value, &job->error))
        return false;
    job->absent = job->value.size == 0;
    return !job->absent || ibid_fail(&job->error, "it is gone from the store, which was damaged");
}

static bool change(struct ibid_map *map, struct storage_job *job)
{
    struct ibid_change changes[2];
    size_t count = 0;

    if (job->amend)
        job->amend(job);
    if (job->put.size)
        changes[count++] =
            (struct ibid_change){.key = ibid_buffer_span(&job->put), .value = ibid_buffer_span(&job->value)};
    if (job->remove.size)
        changes[count++] = (struct ibid_change){.key = ibid_buffer_span(&job->remove), .remove = true};
    return !count || ibid_map_apply(map, changes, count, job->put.size > 0, &job->error);
}

static bool open_store(struct storage *storage, struct ibid_error *error)
{
    storage->is_open = ibid_map_try_open(storage->map, error);
    return storage->is_open;
}

static bool visit_unless_probe(void *context, struct ibid_span key, struct ibid_span value)
{
    struct storage_job *job = context;

    return ibid_span_is(key, PROBE_KEY) || job->visit(job, key, value);
}

static bool lacks(struct ibid_map *map, struct ibid_span key)
{
    struct ibid_buffer value = {0};
    const bool is_absent = ibid_map_get(map, key, &value, &(struct ibid_error){0}) && !value.size;

    ibid_buffer_free(&value);
    return is_absent;
}

bool storage_run(struct storage *storage, struct storage_job *job)
{
    struct ibid_map *map = storage->map;

    job->failed = !open_store(storage, &job->error) ||
                  (job->visit && !ibid_map_scan(map, IBID_SPAN(""), visit_unless_probe, job, &job->error)) ||
                  (job->get.size && !get(map, job)) || !change(map, job);
    job->left_nothing =
        job->failed && job->put.size && storage->is_open && lacks(map, ibid_buffer_span(&job->put));
    return !job->failed;
}

static void retry_later(struct storage *storage, uint64_t longest_pause)
{
    if (storage->is_retrying || ibid_timer_running(&storage->retry))
        return;
    ibid_timer_start(&storage->retry, ibid_back_off(&storage->pause, FIRST_PAUSE, longest_pause));
}

void storage_note_trouble(struct storage *storage, const struct ibid_error *error)
{
    storage->trouble = *error;
    retry_later(storage, LONGEST_PAUSE);
}

static void run_job(struct map_task *task)
{
    struct storage_job *job = IBID_OWNER(task, struct storage_job, task);

    storage_run(job->storage, job);
}

static void finish_job(struct map_task *task)
{
    struct storage_job *job = IBID_OWNER(task, struct storage_job, task);

    if (job->failed && !job->absent)
        storage_note_trouble(job->storage, &job->error);
    job->done(job);
}

void storage_submit(struct storage *storage, struct storage_job *job)
{
    job->storage = storage;
    job->task = (struct map_task){.run = run_job, .done = finish_job};
    submit_task(storage, &job->task);
}

static bool remove_all(struct ibid_map *map, struct ibid_span keys, struct ibid_error *error)
{
    struct ibid_buffer changes = {0};

    for (struct ibid_reader in = {.rest = keys}; in.rest.size;) {
        const struct ibid_change change = {.key = ibid_take_counted(&in, 4), .remove = true};
        ibid_buffer_add(&changes, ibid_span(&change, sizeof change));
    }
    const size_t count = changes.size / sizeof(struct ibid_change);
    const bool removed =
        !count || ibid_map_apply(map, (struct ibid_change *)changes.data, count, true, error);
    ibid_buffer_free(&changes);
    return removed;
}

static bool probe(struct ibid_map *map, struct ibid_error *error)
{
    char *zeros = ibid_alloc(PROBE_SIZE);
    const struct ibid_change put = {.key = IBID_SPAN(PROBE_KEY), .value = ibid_span(zeros, PROBE_SIZE)},
                             removal = {.key = IBID_SPAN(PROBE_KEY), .remove = true};
    const bool works =
        ibid_map_apply(map, &put, 1, true, error) && ibid_map_apply(map, &removal, 1, true, error);

    free(zeros);
    return works;
}

/* One try of a store that has failed. */
struct retry {
    struct map_task task;
    struct storage *storage;
    struct ibid_buffer keys; /* the first of the storage's `unremoved` */
    bool removes_first;      /* and not only once the probe has worked */
    bool removed, probed;
    struct ibid_error error;
};

static void run_retry(struct map_task *task)
{
    struct retry *retry = IBID_OWNER(task, struct retry, task);
    struct ibid_map *map = retry->storage->map;
    const struct ibid_span keys = ibid_buffer_span(&retry->keys);

    if (!open_store(retry->storage, &retry->error))
        return;
    retry->removed = retry->removes_first && remove_all(map, keys, &retry->error);
    retry->probed = probe(map, &retry->error);
    if (retry->probed && !retry->removes_first)
        retry->removed = remove_all(map, keys, &retry->error);
}

static void finish_retry(struct map_task *task)
{
    struct retry *retry = IBID_OWNER(task, struct retry, task);
    struct storage *storage = retry->storage;

    storage->is_retrying = false;
    if (retry->removed && retry->keys.size)
        ibid_buffer_drop(&storage->unremoved, retry->keys.size);
    if (retry->removed || retry->removes_first)
        storage->unremoved_at_failure = retry->removed ? 0 : retry->keys.size;
    storage->has_refused &= !retry->probed;
    if (!retry->probed || !retry->removed) {
        storage->trouble = retry->error;
        retry_later(storage, retry->probed ? LONGEST_REMOVAL_PAUSE : LONGEST_PAUSE);
    } else if (!storage->unremoved.size) {
        ibid_log(IBID_INFO, "the store in %s works again", ibid_map_folder(storage->map));
        storage->trouble.text[0] = '\0';
        storage->pause = 0;
        if (storage->recovered)
            storage->recovered(storage);
    } else {
        retry_later(storage, FIRST_PAUSE);
    }
    if (storage->removals_are_due)
        storage_retry_removals(storage);
    ibid_buffer_free(&retry->keys);
    free(retry);
}

static void begin_retry(struct storage *storage, bool removes_first)
{
    struct retry *retry = ibid_alloc(sizeof *retry);

    *retry = (struct retry){
        .task = {.run = run_retry, .done = finish_retry}, .storage = storage, .removes_first = removes_first};
    ibid_buffer_add(&retry->keys, ibid_buffer_span(&storage->unremoved));
    ibid_timer_stop(&storage->retry);
    storage->is_retrying = true;
    submit_task(storage, &retry->task);
}

static void on_pause_over(void *context)
{
    begin_retry(context, false);
}

void storage_retry_removals(struct storage *storage)
{
    storage->removals_are_due = storage->is_retrying;
    if (!storage->is_retrying && storage->unremoved.size > storage->unremoved_at_failure)
        begin_retry(storage, true);
}

/* Tries grow rarer as the keys grow more, since each takes them all. */
static void postpone_removal(struct storage *storage, struct ibid_span key)
{
    ibid_put_counted(&storage->unremoved, key, 4);
    if (storage->unremoved.size > 2 * storage->unremoved_at_failure)
        storage_retry_removals(storage);
}

static void on_discarded(struct storage_job *job)
{
    if (job->failed && !job->storage->unremoved.size)
        ibid_log(IBID_WARNING, "a removal is put off: %s", job->error.text);
    if (job->failed) {
        postpone_removal(job->storage, ibid_buffer_span(&job->remove));
        storage_retry_removals(job->storage);
    }
    storage_job_clear(job);
    free(job);
}

void storage_discard(struct storage *storage, struct ibid_buffer key)
{
    if (storage->unremoved.size) {
        postpone_removal(storage, ibid_buffer_span(&key));
        ibid_buffer_free(&key);
        return;
    }
    struct storage_job *job = ibid_alloc(sizeof *job);
    job->remove = key;
    job->done = on_discarded;
    storage_submit(storage, job);
}

void storage_report(const struct storage *storage, const char *consequence, struct ibid_report *report)
{
    if (!storage->trouble.text[0])
        return;
    char *problem = ibid_format("%s: %s", consequence, storage->trouble.text);
    ibid_report_problem(report, problem, storage->has_refused);
    free(problem);
}

void storage_job_clear(struct storage_job *job)
{
    ibid_buffer_free(&job->get);
    ibid_buffer_free(&job->put);
    ibid_buffer_free(&job->remove);
    ibid_buffer_free(&job->value);
}

void storage_close(struct storage *storage)
{
    struct ibid_error error;

    ibid_timer_stop(&storage->retry);
    if (storage->is_open && !remove_all(storage->map, ibid_buffer_span(&storage->unremoved), &error))
        ibid_log(IBID_WARNING, "removed records will be back after a restart: %s", error.text);
    ibid_buffer_free(&storage->unremoved);
    ibid_map_close(storage->map);
    *storage = (struct storage){0};
}
