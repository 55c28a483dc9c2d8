/* `ibid test-handler`: finds the handler with its options, and reads the samples. */
#include "cli/cli.h"
#include "cli/test_handler/samples.h"
#include "config/options.h"

#include <ibid/file.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT (10 * IBID_SECOND)

/* Each is NAME=VALUE, and is read as "NAME: VALUE" would be in a config. */
static bool read_options(const struct source *source, struct ibid_texts options,
                         const struct ibid_handler *plugin, void *settings)
{
    struct tree *texts = arena_alloc(source->arena, 2 * options.count * sizeof *texts);
    const struct tree **items = arena_alloc(source->arena, 2 * options.count * sizeof(const struct tree *));
    struct tree map = {.kind = TREE_MAP, .items = items};

    for (size_t i = 0; i < options.count; i++) {
        const char *option = options.items[i], *equals = strchr(option, '=');
        if (!equals)
            return ibid_fail(source->error, "an option has the form NAME=VALUE, not \"%s\"", option);
        const char *name = arena_keep(source->arena, ibid_copy(ibid_span_between(option, equals)));
        if (tree_get(&map, name))
            return ibid_fail(source->error, "the option \"%s\" is given twice", name);
        for (const size_t key = map.count; map.count < key + 2; map.count++) {
            texts[map.count] = (struct tree){.kind = TREE_TEXT, .text = map.count == key ? name : equals + 1};
            items[map.count] = &texts[map.count];
        }
    }
    return options_read(source, &map, plugin->name, &(struct option_target){&plugin->options, settings, NULL},
                        1);
}

/* Each use that the config makes of the handler, or else one with the command line's options. */
static bool find_uses(const struct invocation *invocation, struct arena *arena, struct handler_list *uses,
                      struct ibid_error *error)
{
    const struct config *config = invocation->config;
    const char *name = invocation->operands[0];

    if (config && (invocation->plugin_path.count || invocation->options.count))
        return ibid_fail(error,
                         "-c gives the plugin path and the options, so leave out --plugin-path and --option");
    for (size_t i = 0; config && i < config->handlers.count; i++)
        if (strcmp(config->handlers.items[i]->plugin->name, name) == 0)
            uses->items[uses->count++] = config->handlers.items[i];
    if (uses->count)
        return true;

    const union plugin *plugin =
        plugin_load(config ? config->plugin_path : invocation->plugin_path, name, IBID_KIND_HANDLER, error);
    if (!plugin)
        return false;
    struct handler *use = arena_alloc(arena, sizeof *use);
    void *settings = arena_alloc(arena, plugin->options.size);
    *use = (struct handler){.plugin = &plugin->handler, .settings = settings};
    uses->items[uses->count++] = use;
    return read_options(&(struct source){.arena = arena, .folder = ".", .error = error}, invocation->options,
                        use->plugin, settings);
}

static bool read_sample(const char *file, struct sample *sample, struct ibid_error *error)
{
    sample->file = file;
    return ibid_file_read(file, MAX_TEXT_SIZE, &sample->body, error) &&
           (sample->body.size || ibid_fail(error, "%s is empty", file));
}

static bool test_uses(const struct invocation *invocation, const struct handler_list *uses,
                      struct ibid_error *error)
{
    const size_t count = invocation->operand_count - 1;
    const struct test_plan plan = {.samples = ibid_alloc(count * sizeof(struct sample)),
                                   .sample_count = count,
                                   .mutations = invocation->count,
                                   .seed = invocation->seed ? invocation->seed : 1,
                                   .timeout = invocation->timeout ? invocation->timeout : DEFAULT_TIMEOUT,
                                   .save_folder = invocation->save};
    bool passed = true;

    for (size_t i = 0; passed && i < count; i++)
        passed = read_sample(invocation->operands[i + 1], &plan.samples[i], error);
    for (size_t i = 0; passed && i < uses->count; i++) {
        if (uses->count > 1)
            printf("With set %zu of the config's %zu sets of options:\n", i + 1, uses->count);
        passed = samples_test(&plan, uses->items[i], error);
    }
    for (size_t i = 0; i < count; i++)
        ibid_buffer_free(&plan.samples[i].body);
    free(plan.samples);
    return passed;
}

int command_test_handler(const struct invocation *invocation)
{
    struct arena arena = {0};
    struct handler_list uses = {0};
    struct ibid_error error;
    const int status = !find_uses(invocation, &arena, &uses, &error) ? EXIT_MISTAKE
                       : test_uses(invocation, &uses, &error)        ? EXIT_SUCCESS
                                                                     : EXIT_FAILURE;

    arena_free(&arena);
    if (status != EXIT_SUCCESS)
        return complain(status, "%s", error.text);
    printf("handler %s passed\n", invocation->operands[0]);
    return status;
}
