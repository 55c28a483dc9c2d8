#include "store_fixture.h"

#include <ibid/buffer.h>

#include <dlfcn.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct ibid_store *plugin;
static char *folder;
static void *settings;
static void *store;
static struct ibid_error error;

void store_begin(uint64_t max_size)
{
    void *library = dlopen(PLUGIN_FOLDER "/" STORE_NAME ".so", RTLD_NOW);

    CU_ASSERT_PTR_NOT_NULL_FATAL(library);
    plugin = dlsym(library, "ibid_plugin");
    CU_ASSERT_STRING_EQUAL(plugin->name, STORE_NAME);
    folder = ibid_format("%s/ibid-store-XXXXXX", P_tmpdir);
    CU_ASSERT_FATAL(mkdtemp(folder) && chdir(folder) == 0);
    settings = ibid_alloc(plugin->options.size);
    CU_ASSERT_FATAL(store_open(max_size));
}

static int remove_entry(const char *path, const struct stat *details, int type, struct FTW *place)
{
    (void)details, (void)type, (void)place;
    return remove(path);
}

void store_end(void)
{
    store_close();
    CU_ASSERT(chdir("/") == 0 && nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
    free(folder);
    free(settings);
}

bool store_open(uint64_t max_size)
{
    for (const struct ibid_option *row = plugin->options.rows; row->name; row++)
        if (strcmp(row->name, "max_size") == 0)
            memcpy((char *)settings + row->offset, &max_size, sizeof max_size);
    error = (struct ibid_error){0};
    void *opened = plugin->open(settings, folder, &error);
    if (opened)
        store = opened;
    return opened;
}

void store_close(void)
{
    if (store)
        plugin->close(store);
    store = NULL;
}

/* Every other batch is durable, so that each test meets both kinds. */
bool store_apply(const struct ibid_change *changes, size_t count)
{
    static bool durable;

    durable = !durable;
    return plugin->apply(store, changes, count, durable, &error);
}

bool store_scan(struct ibid_span from, ibid_store_visitor *visit, void *context)
{
    return plugin->scan(store, from, visit, context, &error);
}

bool store_gives(struct ibid_span key, struct ibid_span expected)
{
    struct ibid_buffer value = {0};

    ibid_buffer_add_byte(&value, '>');
    const bool same = plugin->get(store, key, &value, &error) && value.data[0] == '>' &&
                      ibid_span_equal(ibid_span_after(ibid_buffer_span(&value), 1), expected);
    ibid_buffer_free(&value);
    return same;
}

bool store_said(const char *words)
{
    return strstr(error.text, words);
}

struct listing {
    struct ibid_buffer text;
    size_t wanted;
};

static bool list_record(void *context, struct ibid_span key, struct ibid_span value)
{
    struct listing *listing = context;

    ibid_buffer_add(&listing->text, key);
    ibid_buffer_add_byte(&listing->text, '=');
    ibid_buffer_add(&listing->text, value);
    ibid_buffer_add_byte(&listing->text, ' ');
    return --listing->wanted > 0;
}

bool store_lists(struct ibid_span from, size_t most, struct ibid_span expected)
{
    struct listing listing = {.wanted = most};
    const bool same =
        store_scan(from, list_record, &listing) && ibid_span_equal(ibid_buffer_span(&listing.text), expected);

    ibid_buffer_free(&listing.text);
    return same;
}

/* The first value is the longest. The caller frees the result with free_changes. */
static struct ibid_change *changes_of(struct edition edition)
{
    struct ibid_change *changes = ibid_resize(NULL, edition.count, sizeof *changes);
    uint64_t seed = edition.number;

    for (size_t i = 0; i < edition.count; i++) {
        const size_t size = i ? random_below(&seed, edition.longest) : edition.longest;
        char *value = ibid_alloc(size);

        for (size_t at = 0; at < size; at += 16)
            value[at] = (char)random_below(&seed, 256);
        changes[i] =
            (struct ibid_change){.key = ibid_span_of(ibid_format("%08zu", i)), .value = {value, size}};
    }
    return changes;
}

static void free_changes(struct ibid_change *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free((void *)changes[i].key.data);
        free((void *)changes[i].value.data);
    }
    free(changes);
}

bool store_write(struct edition edition)
{
    struct ibid_change *changes = changes_of(edition);
    const bool applied = store_apply(changes, edition.count);

    free_changes(changes, edition.count);
    return applied;
}

bool store_holds(struct edition edition)
{
    struct ibid_change *changes = changes_of(edition);
    struct listing expected = {0};

    for (size_t i = 0; i < edition.count; i++)
        list_record(&expected, changes[i].key, changes[i].value);
    const bool same = store_lists(IBID_SPAN(""), SIZE_MAX, ibid_buffer_span(&expected.text));
    ibid_buffer_free(&expected.text);
    free_changes(changes, edition.count);
    return same;
}
