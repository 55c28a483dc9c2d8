#include "runtime/store.h"

#include <ibid/file.h>
#include <stdlib.h>

/* Only the loop may look at the queue, so the thread is handed its job apart from it. */
struct running {
    struct store *store;
    struct store_job *job;
};

static void start_first(struct store *store);

static void run_job(void *context)
{
    const struct running *running = context;

    running->job->run(running->job, running->store);
}

static void finish_job(void *context)
{
    struct running *running = context;

    ibid_list_remove(&running->job->link);
    if (!ibid_list_empty(&running->store->jobs))
        start_first(running->store);
    running->job->done(running->job);
    free(running);
}

static void start_first(struct store *store)
{
    struct running *running = ibid_alloc(sizeof *running);

    *running = (struct running){store, IBID_LIST_FIRST(&store->jobs, struct store_job, link)};
    ibid_loop_work(store->loop, run_job, finish_job, running);
}

void store_submit(struct store *store, struct store_job *job)
{
    const bool idle = ibid_list_empty(&store->jobs);

    ibid_list_append(&store->jobs, &job->link);
    if (idle)
        start_first(store);
}

bool store_open(struct store *store, const struct ibid_store *plugin, const void *settings,
                const char *state_dir, struct ibid_error *error)
{
    char *folder = ibid_format("%s/%s", state_dir, plugin->name);

    store->plugin = plugin;
    ibid_list_init(&store->jobs);
    if (ibid_folder_make(folder, error))
        store->state = plugin->open(settings, folder, error);
    free(folder);
    return store->state != NULL;
}

struct lookup {
    struct ibid_span key;
    struct ibid_buffer *value;
};

static bool take_if_wanted(void *context, struct ibid_span key, struct ibid_span value)
{
    const struct lookup *lookup = context;

    if (ibid_span_equal(key, lookup->key))
        ibid_buffer_add(lookup->value, value);
    return false;
}

bool store_get(const struct store *store, struct ibid_span key, struct ibid_buffer *value,
               struct ibid_error *error)
{
    if (store->plugin->get)
        return store->plugin->get(store->state, key, value, error);
    return store->plugin->scan(store->state, key, take_if_wanted, &(struct lookup){key, value}, error);
}

void store_close(struct store *store)
{
    if (store->state)
        store->plugin->close(store->state);
    store->state = NULL;
}
