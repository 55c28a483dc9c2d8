#include "vault.h"

#include <ibid/bytes.h>
#include <ibid/file.h>
#include <stdlib.h>
#include <sys/param.h>

#define FIRST_PAUSE (250 * IBID_MILLISECOND)
#define LONGEST_PAUSE (5 * IBID_SECOND)
/* A store that takes the probe but not the removals writes much at each try. */
#define LONGEST_REMOVAL_PAUSE (300 * IBID_SECOND)

/* A record that is stored and removed again, to learn whether the store can grow. */
#define PROBE_KEY "\xffprobe"
enum { PROBE_SIZE = 32 << 10 };

static void on_pause_over(void *context);

static void *unbounded_settings(const struct plugin_use *use)
{
    const struct ibid_options *options = &use->plugin->store.options;
    char *settings = ibid_alloc(options->size + 1);
    const uint64_t no_bound = INT64_MAX;

    if (options->size)
        memcpy(settings, use->settings, options->size);
    for (const struct ibid_option *row = options->rows; row && row->name; row++)
        if (row->type == IBID_OPTION_SIZE && strcmp(row->name, "max_size") == 0)
            memcpy(settings + row->offset, &no_bound, sizeof no_bound);
    return settings;
}

bool vault_init(struct vault *vault, struct ibid_loop *loop, struct config *config, const char *folder,
                struct ibid_error *error)
{
    const struct plugin_use *use = config_durable_store(config, error);

    if (!use)
        return false;
    *vault = (struct vault){.store = {.loop = loop, .plugin = &use->plugin->store},
                            .config = config_hold(config),
                            .settings = unbounded_settings(use),
                            .folder = ibid_format("%s/%s/%s", config->state_dir, folder, use->plugin->name)};
    ibid_list_init(&vault->store.jobs);
    ibid_timer_init(&vault->retry, loop, on_pause_over, vault);
    return true;
}

static bool get(const struct store *store, struct vault_job *job)
{
    if (!store_get(store, ibid_buffer_span(&job->get), &job->value, &job->error))
        return false;
    job->absent = job->value.size == 0;
    return !job->absent || ibid_fail(&job->error, "it is gone from the store, which was damaged");
}

static bool change(const struct store *store, struct vault_job *job)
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
    return !count || store->plugin->apply(store->state, changes, count, job->put.size > 0, &job->error);
}

static bool open_store(struct vault *vault, struct ibid_error *error)
{
    struct store *store = &vault->store;

    if (!store->state && ibid_folder_make(vault->folder, error))
        store->state = store->plugin->open(vault->settings, vault->folder, error);
    return store->state != NULL;
}

static bool visit_unless_probe(void *context, struct ibid_span key, struct ibid_span value)
{
    struct vault_job *job = context;

    return ibid_span_is(key, PROBE_KEY) || job->visit(job, key, value);
}

static bool lacks(const struct store *store, struct ibid_span key)
{
    struct ibid_buffer value = {0};
    const bool is_absent =
        store->state && store_get(store, key, &value, &(struct ibid_error){0}) && !value.size;

    ibid_buffer_free(&value);
    return is_absent;
}

bool vault_run(struct vault *vault, struct vault_job *job)
{
    const struct store *store = &vault->store;

    job->failed = !open_store(vault, &job->error) ||
                  (job->visit &&
                   !store->plugin->scan(store->state, IBID_SPAN(""), visit_unless_probe, job, &job->error)) ||
                  (job->get.size && !get(store, job)) || !change(store, job);
    job->left_nothing = job->failed && job->put.size && lacks(store, ibid_buffer_span(&job->put));
    return !job->failed;
}

static void retry_later(struct vault *vault, uint64_t longest_pause)
{
    if (vault->is_retrying || ibid_timer_running(&vault->retry))
        return;
    vault->pause = MIN(MAX(2 * vault->pause, FIRST_PAUSE), longest_pause);
    ibid_timer_start(&vault->retry, vault->pause);
}

void vault_note_trouble(struct vault *vault, const struct ibid_error *error)
{
    vault->trouble.error = *error;
    retry_later(vault, LONGEST_PAUSE);
}

static void run_queued(struct store_job *queued, const struct store *store)
{
    struct vault_job *job = IBID_OWNER(queued, struct vault_job, queued);

    (void)store;
    vault_run(job->vault, job);
}

static void finish_queued(struct store_job *queued)
{
    struct vault_job *job = IBID_OWNER(queued, struct vault_job, queued);

    if (job->failed && !job->absent)
        vault_note_trouble(job->vault, &job->error);
    job->done(job);
}

void vault_submit(struct vault *vault, struct vault_job *job)
{
    job->vault = vault;
    job->queued = (struct store_job){.run = run_queued, .done = finish_queued};
    store_submit(&vault->store, &job->queued);
}

static bool remove_all(const struct store *store, struct ibid_span keys, struct ibid_error *error)
{
    struct ibid_buffer changes = {0};

    for (struct ibid_reader in = {.rest = keys}; in.rest.size;) {
        const struct ibid_change change = {.key = ibid_take_counted(&in, 4), .remove = true};
        ibid_buffer_add(&changes, ibid_span(&change, sizeof change));
    }
    const size_t count = changes.size / sizeof(struct ibid_change);
    const bool removed =
        !count || store->plugin->apply(store->state, (struct ibid_change *)changes.data, count, true, error);
    ibid_buffer_free(&changes);
    return removed;
}

static bool probe(const struct store *store, struct ibid_error *error)
{
    char *zeros = ibid_alloc(PROBE_SIZE);
    const struct ibid_change put = {.key = IBID_SPAN(PROBE_KEY), .value = ibid_span(zeros, PROBE_SIZE)},
                             removal = {.key = IBID_SPAN(PROBE_KEY), .remove = true};
    const bool works = store->plugin->apply(store->state, &put, 1, true, error) &&
                       store->plugin->apply(store->state, &removal, 1, true, error);

    free(zeros);
    return works;
}

/* One try of a store that has failed. */
struct retry {
    struct store_job queued;
    struct vault *vault;
    struct ibid_buffer keys; /* the first of the vault's `unremoved` */
    bool removes_first;      /* and not only once the probe has worked */
    bool removed, probed;
    struct ibid_error error;
};

static void run_retry(struct store_job *queued, const struct store *store)
{
    struct retry *retry = IBID_OWNER(queued, struct retry, queued);
    const struct ibid_span keys = ibid_buffer_span(&retry->keys);

    if (!open_store(retry->vault, &retry->error))
        return;
    retry->removed = retry->removes_first && remove_all(store, keys, &retry->error);
    retry->probed = probe(store, &retry->error);
    if (retry->probed && !retry->removes_first)
        retry->removed = remove_all(store, keys, &retry->error);
}

static void finish_retry(struct store_job *queued)
{
    struct retry *retry = IBID_OWNER(queued, struct retry, queued);
    struct vault *vault = retry->vault;

    vault->is_retrying = false;
    if (retry->removed && retry->keys.size)
        ibid_buffer_drop(&vault->unremoved, retry->keys.size);
    if (retry->removed || retry->removes_first)
        vault->unremoved_at_failure = retry->removed ? 0 : retry->keys.size;
    vault->trouble.has_refused &= !retry->probed;
    if (!retry->probed || !retry->removed) {
        vault->trouble.error = retry->error;
        retry_later(vault, retry->probed ? LONGEST_REMOVAL_PAUSE : LONGEST_PAUSE);
    } else if (!vault->unremoved.size) {
        ibid_log(IBID_INFO, "the store in %s works again", vault->folder);
        vault->trouble.error.text[0] = '\0';
        vault->pause = 0;
        if (vault->recovered)
            vault->recovered(vault);
    } else {
        retry_later(vault, FIRST_PAUSE);
    }
    if (vault->removals_are_due)
        vault_retry_removals(vault);
    ibid_buffer_free(&retry->keys);
    free(retry);
}

static void begin_retry(struct vault *vault, bool removes_first)
{
    struct retry *retry = ibid_alloc(sizeof *retry);

    *retry = (struct retry){
        .queued = {.run = run_retry, .done = finish_retry}, .vault = vault, .removes_first = removes_first};
    ibid_buffer_add(&retry->keys, ibid_buffer_span(&vault->unremoved));
    ibid_timer_stop(&vault->retry);
    vault->is_retrying = true;
    store_submit(&vault->store, &retry->queued);
}

static void on_pause_over(void *context)
{
    begin_retry(context, false);
}

void vault_retry_removals(struct vault *vault)
{
    vault->removals_are_due = vault->is_retrying;
    if (!vault->is_retrying && vault->unremoved.size > vault->unremoved_at_failure)
        begin_retry(vault, true);
}

/* Tries grow rarer as the keys grow more, since each takes them all. */
static void postpone_removal(struct vault *vault, struct ibid_span key)
{
    ibid_put_counted(&vault->unremoved, key, 4);
    if (vault->unremoved.size > 2 * vault->unremoved_at_failure)
        vault_retry_removals(vault);
}

static void on_discarded(struct vault_job *job)
{
    if (job->failed && !job->vault->unremoved.size)
        ibid_log(IBID_WARNING, "a removal is put off: %s", job->error.text);
    if (job->failed) {
        postpone_removal(job->vault, ibid_buffer_span(&job->remove));
        vault_retry_removals(job->vault);
    }
    vault_job_clear(job);
    free(job);
}

void vault_discard(struct vault *vault, struct ibid_buffer key)
{
    if (vault->unremoved.size) {
        postpone_removal(vault, ibid_buffer_span(&key));
        ibid_buffer_free(&key);
        return;
    }
    struct vault_job *job = ibid_alloc(sizeof *job);
    job->remove = key;
    job->done = on_discarded;
    vault_submit(vault, job);
}

void vault_job_clear(struct vault_job *job)
{
    ibid_buffer_free(&job->get);
    ibid_buffer_free(&job->put);
    ibid_buffer_free(&job->remove);
    ibid_buffer_free(&job->value);
}

void vault_close(struct vault *vault)
{
    struct ibid_error error;

    if (vault->config)
        ibid_timer_stop(&vault->retry);
    if (vault->store.state && !remove_all(&vault->store, ibid_buffer_span(&vault->unremoved), &error))
        ibid_log(IBID_WARNING, "removed records will be back after a restart: %s", error.text);
    ibid_buffer_free(&vault->unremoved);
    store_close(&vault->store);
    config_release(vault->config);
    free(vault->settings);
    free(vault->folder);
    *vault = (struct vault){0};
}
