#include "disk.h"

#include "plugin/loader.h"

#include <err.h>
#include <stdlib.h>

static const struct ibid_store *memory;
static struct disk *mounted;

static void *disk_open(const void *settings, const char *folder, struct ibid_error *error)
{
    if (!mounted->records)
        mounted->records = memory->open(settings, folder, error);
    return mounted;
}

static bool disk_apply(void *store, const struct ibid_change *changes, size_t count, bool durable,
                       struct ibid_error *error)
{
    struct disk *disk = store;

    for (size_t i = 0; i < count; i++) {
        disk->removals += changes[i].remove;
        disk->written += changes[i].value.size;
    }
    return disk->forgetful || memory->apply(disk->records, changes, count, durable, error);
}

static bool disk_scan(void *store, struct ibid_span from, ibid_store_visitor *visit, void *context,
                      struct ibid_error *error)
{
    const struct disk *disk = store;
    return memory->scan(disk->records, from, visit, context, error);
}

static void disk_close(void *store)
{
    (void)store;
}

const struct ibid_stamp *disk_plugin(void)
{
    static struct ibid_store plugin = {.stamp = {IBID_ABI, IBID_KIND_STORE, sizeof plugin},
                                       .name = "disk",
                                       .open = disk_open,
                                       .apply = disk_apply,
                                       .scan = disk_scan,
                                       .close = disk_close};
    const struct ibid_texts folders = {(const char *const[]){PLUGIN_FOLDER}, 1};
    struct ibid_error error;
    const union plugin *loaded = plugin_load(folders, "memory", IBID_KIND_STORE, &error);

    if (!loaded)
        errx(EXIT_FAILURE, "%s", error.text);
    memory = &loaded->store;
    plugin.options = memory->options;
    return &plugin.stamp;
}

void disk_mount(struct disk *disk)
{
    mounted = disk;
}

void disk_wipe(struct disk *disk)
{
    if (disk->records)
        memory->close(disk->records);
    disk->records = NULL;
}
