/* Opening the queues' store, and finding out whether it is still the one that was left. */
#include "dispatch.h"
#include "record.h"
#include "runtime/runtime.h"

#include <ibid/file.h>
#include <stdlib.h>
#include <unistd.h>

#define QUEUE_FOLDER "queue"

/* A record that is stored before the key is made. A damaged store starts again empty, and so lacks it. */
#define WITNESS "witness"
enum { WITNESS_VERSION = 1 };

struct loading {
    struct vault_job job;
    struct queues *queues;
    bool has_witness, has_writes, has_strangers;
    bool key_fits; /* some write */
};

static bool can_be_read(const struct queues *queues, struct ibid_span value)
{
    struct contents contents;
    const bool was_read = contents_read(queues, value, &contents);

    ibid_buffer_free(&contents.plain);
    return was_read;
}

static bool note_record(void *context, struct ibid_span key, struct ibid_span value)
{
    struct loading *loading = IBID_OWNER(context, struct loading, job);
    struct ibid_span name;
    struct label label;
    enum shelf shelf;
    uint64_t number;

    if (ibid_span_is(key, WITNESS)) {
        loading->has_witness = true;
        loading->has_strangers |= value.size && (uint8_t)value.data[0] > WITNESS_VERSION;
    } else if (write_key_read(key, &shelf, &name, &number) && label_read(value, &label)) {
        struct write *write = write_add(queue_get(loading->queues, name), shelf, number, label, value.size);
        if (shelf == REJECTED)
            write->summary = contents_summary(loading->queues, value);
        loading->has_writes = true;
        loading->key_fits = loading->key_fits || can_be_read(loading->queues, value);
    } else {
        loading->has_strangers = true;
    }
    return true;
}

/* The key is no link's secret, so those can change while writes wait. */
static bool read_key(struct queues *queues, const char *path, struct ibid_error *error)
{
    struct keyring keyring = {0};
    const bool found =
        keyring_read_file(&keyring, path, error) && (keyring.count || ibid_fail(error, "%s is empty", path));

    if (found)
        memcpy(queues->key, keyring.secrets[0].store_key, KEY_SIZE);
    keyring_free(&keyring);
    return found;
}

static bool make_key(struct queues *queues, const char *folder, const char *path, struct ibid_error *error)
{
    unlink(path);
    return secret_generate(path, error) && ibid_path_sync(path, error) && ibid_path_sync(folder, error) &&
           read_key(queues, path, error);
}

static bool put_witness(struct queues *queues, struct ibid_error *error)
{
    struct vault_job job = {0};

    ibid_buffer_add(&job.put, IBID_SPAN(WITNESS));
    ibid_buffer_add_byte(&job.value, WITNESS_VERSION);
    if (!vault_run(&queues->vault, &job))
        *error = job.error;
    vault_job_clear(&job);
    return !job.failed;
}

enum loaded {
    LOADED,
    POSTPONED, /* for trouble with the disk, which may pass */
    REFUSED,   /* until a person mends it */
};

/* A store that will not open on a sound disk has a fault of its own, such as a later version. */
static enum loaded blame_store(const struct vault *vault)
{
    struct ibid_error trouble;

    return vault->store.state || !ibid_disk_has_room(vault->config->state_dir, &trouble) ? POSTPONED
                                                                                         : REFUSED;
}

static enum loaded load(struct queues *queues, const char *folder, const char *key_path,
                        struct ibid_error *error)
{
    struct loading loading = {.job.visit = note_record, .queues = queues};
    const bool has_key = read_key(queues, key_path, error);

    if (!vault_run(&queues->vault, &loading.job)) {
        *error = loading.job.error;
        queues->is_known_empty = access(queues->vault.folder, F_OK) != 0;
        return blame_store(&queues->vault);
    }
    queues->is_known_empty = !loading.has_writes;
    if (loading.has_strangers || secret_file_is_later(key_path)) {
        ibid_fail(error, "the queues in %s are " IBID_LATER_VERSION ": upgrade, or move them away", folder);
        return REFUSED;
    }
    if (loading.has_writes && has_key && !loading.key_fits)
        ibid_fail(error, "%s is damaged, or is another node's", key_path);
    if (loading.has_writes && !loading.key_fits) {
        ibid_fail(error, "the queued writes need their key: %s; put it back, or move %s away", error->text,
                  folder);
        return REFUSED;
    }
    if (has_key && !loading.has_witness && !queues->was_damaged) {
        queues->was_damaged = true;
        ibid_log(IBID_ERROR, DAMAGE_NOTICE "; see %s", folder);
    }
    const bool is_ready = (loading.has_witness || put_witness(queues, error) || loading.has_writes) &&
                          (has_key || make_key(queues, folder, key_path, error));
    return is_ready ? LOADED : POSTPONED;
}

/* Blocks. Until the store is open, nothing else uses it. */
static enum loaded open_store(struct queues *queues, struct ibid_error *error)
{
    char *folder = ibid_format("%s/" QUEUE_FOLDER, queues->vault.config->state_dir);
    char *key_path = ibid_format("%s/key", folder);
    const enum loaded loaded = load(queues, folder, key_path, error);

    free(key_path);
    free(folder);
    queues->open = loaded == LOADED;
    if (queues->open)
        return loaded;
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
        for (enum shelf shelf = 0; shelf < SHELVES; shelf++)
            IBID_LIST_EACH (write, &queue->piles[shelf].writes, struct write, on_shelf)
                write_forget(queue, shelf, write);
    return loaded;
}

static void on_store_recovered(struct vault *vault)
{
    struct queues *queues = IBID_OWNER(vault, struct queues, vault);
    struct ibid_error error;

    if (queues->stopping)
        return;
    if (!queues->open && !ibid_list_empty(&vault->store.jobs)) {
        vault_note_trouble(vault, &(struct ibid_error){"the store has yet to be read"});
        return;
    }
    const enum loaded loaded = queues->open ? LOADED : open_store(queues, &error);
    if (loaded == POSTPONED) {
        vault_note_trouble(vault, &error);
    } else if (loaded == REFUSED) {
        ibid_log(IBID_ERROR, "the queues stay closed until the node restarts: %s", error.text);
        vault->trouble.error = error;
    }
    IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues) {
        queue_record_rejections(queue);
        dispatch(queue);
    }
}

static bool open_in(struct queues *queues, struct config *config, struct ibid_error *error)
{
    if (!vault_init(&queues->vault, queues->router->loop, config, QUEUE_FOLDER, error))
        return false;
    queues->vault.recovered = on_store_recovered;
    const enum loaded loaded = open_store(queues, error);
    if (loaded == REFUSED) {
        IBID_LIST_EACH (queue, &queues->all, struct queue, in_queues)
            queue_free(queue);
        vault_close(&queues->vault);
        return false;
    }
    if (loaded == POSTPONED)
        ibid_log(IBID_ERROR, "the queues take no writes until their store can be opened: %s", error->text);
    if (loaded == POSTPONED || !ibid_disk_has_room(config->state_dir, error))
        vault_note_trouble(&queues->vault, error);
    return true;
}

bool queues_prepare(struct queues *queues, struct config *config, struct ibid_error *error)
{
    char *folder = ibid_format("%s/" QUEUE_FOLDER, config->state_dir);
    bool is_wanted = access(folder, F_OK) == 0;

    for (size_t i = 0; i < config->pipeline_count; i++)
        is_wanted |= config->pipelines[i].queue.max != 0;
    const bool is_ready = queues->vault.config || !is_wanted || open_in(queues, config, error);
    free(folder);
    return is_ready;
}
