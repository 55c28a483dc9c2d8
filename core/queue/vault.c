#include "queue/vault.h"

#include "base/file.h"

#include <stdlib.h>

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

/* The store syncs only what is inside its folder. */
static bool make_folder(const struct vault *vault, struct ibid_error *error)
{
    char *parent = ibid_format("%s/..", vault->folder);
    const bool made = folder_make(vault->folder, error) && path_sync(parent, error) &&
                      path_sync(vault->config->state_dir, error);

    free(parent);
    return made;
}

bool vault_run(struct vault *vault, struct vault_job *job)
{
    struct store *store = &vault->store;

    if (!store->state && make_folder(vault, &job->error))
        store->state = store->plugin->open(vault->settings, vault->folder, &job->error);
    job->failed =
        !store->state ||
        (job->visit && !store->plugin->scan(store->state, IBID_SPAN(""), job->visit, job, &job->error)) ||
        (job->get.size && !get(store, job)) || !change(store, job);
    return !job->failed;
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

    job->done(job);
}

void vault_submit(struct vault *vault, struct vault_job *job)
{
    job->vault = vault;
    job->queued = (struct store_job){.run = run_queued, .done = finish_queued};
    store_submit(&vault->store, &job->queued);
}

static void on_discarded(struct vault_job *job)
{
    if (job->failed)
        ibid_log(IBID_WARNING, "a removed record may be back after a restart: %s", job->error.text);
    vault_job_clear(job);
    free(job);
}

void vault_discard(struct vault *vault, struct ibid_buffer key)
{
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
    store_close(&vault->store);
    config_release(vault->config);
    free(vault->settings);
    free(vault->folder);
    *vault = (struct vault){0};
}
