#include "plugin/loader.h"
#include "runner.h"
#include "scratch.h"

#define PLUGIN_PATH ((struct ibid_texts){(const char *const[]){PLUGIN_FOLDER}, 1})

static struct ibid_error error;

static bool says(const char *words)
{
    return strstr(error.text, words) != NULL;
}

static bool always_equal(const void *settings, struct ibid_span held, struct ibid_span fresh)
{
    (void)settings;
    (void)held;
    (void)fresh;
    return true;
}

TEST(what_an_older_plugin_lacks_is_zero)
{
    const struct ibid_handler older = {
        .stamp = {IBID_ABI, IBID_KIND_HANDLER, offsetof(struct ibid_handler, equal)},
        .name = "older",
        .revision = 3,
        .equal = always_equal};
    const union plugin *plugin = plugin_register(&older.stamp, &error);

    CU_ASSERT(plugin && plugin->handler.revision == 3 && !plugin->handler.equal);
    CU_ASSERT(plugin_load(PLUGIN_PATH, "older", IBID_KIND_HANDLER, &error) == plugin);
}

TEST(what_a_newer_plugin_adds_is_ignored)
{
    const struct {
        struct ibid_handler known;
        char added[512];
    } newer = {.known = {.stamp = {IBID_ABI, IBID_KIND_HANDLER, sizeof newer},
                         .name = "newer",
                         .equal = always_equal}};
    const union plugin *plugin = plugin_register(&newer.known.stamp, &error);

    CU_ASSERT(plugin && plugin->handler.equal == always_equal);
}

TEST(another_abi_is_refused)
{
    const struct ibid_stamp stamp = {IBID_ABI + 1, IBID_KIND_HANDLER, sizeof(struct ibid_handler)};

    CU_ASSERT(!plugin_register(&stamp, &error) && says("rebuild it"));
}

TEST(a_plugin_without_a_name_or_a_callback_is_refused)
{
    const union plugin *memory = plugin_load(PLUGIN_PATH, "memory", IBID_KIND_STORE, &error);
    const struct ibid_handler nameless = {.stamp = {IBID_ABI, IBID_KIND_HANDLER, sizeof nameless}};
    const struct ibid_transport idle = {.stamp = {IBID_ABI, IBID_KIND_TRANSPORT, sizeof idle},
                                        .name = "idle"};
    const struct ibid_service hollow = {.stamp = {IBID_ABI, IBID_KIND_SERVICE, sizeof hollow},
                                        .name = "hollow",
                                        .origin = &(struct ibid_origin_type){.open = NULL}};

    CU_ASSERT(!plugin_register(&nameless.stamp, &error) && says("every handler needs"));
    CU_ASSERT(!plugin_register(&idle.stamp, &error) && says("every transport needs"));
    CU_ASSERT(!plugin_register(&hollow.stamp, &error) && says("every service needs"));
    CU_ASSERT_FATAL(memory != NULL);
    struct ibid_store blind = memory->store;
    blind.scan = NULL;
    CU_ASSERT(!plugin_register(&blind.stamp, &error) && says("every store needs"));
}

TEST(a_wrong_name_kind_or_file_is_explained)
{
    struct scratch scratch = scratch_new();

    scratch_write(&scratch, "notes.so", IBID_SPAN("not a library"));
    CU_ASSERT(!plugin_load((struct ibid_texts){(const char *const[]){scratch.folder}, 1}, "notes", ANY_KIND,
                           &error) &&
              says("cannot use"));
    CU_ASSERT(!plugin_load(PLUGIN_PATH, "jsno", IBID_KIND_HANDLER, &error) && says("closest: \"json\""));
    CU_ASSERT(!plugin_load(PLUGIN_PATH, "json", IBID_KIND_STORE, &error) &&
              says("is a handler, not a store"));
    CU_ASSERT(!plugin_load(PLUGIN_PATH, "../.libs/json", IBID_KIND_HANDLER, &error) && says("there is no"));
    scratch_remove(&scratch);
}
