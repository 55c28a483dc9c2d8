#include "cli/cli.h"
#include "config/schema.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static const char *type_name(const struct ibid_option *row)
{
    static const char *const names[] = {[IBID_OPTION_TEXT] = "TEXT",
                                        [IBID_OPTION_PATH] = "PATH",
                                        [IBID_OPTION_ADDRESS] = "HOST:PORT",
                                        [IBID_OPTION_BOOL] = "true|false",
                                        [IBID_OPTION_NUMBER] = "NUMBER",
                                        [IBID_OPTION_SIZE] = "SIZE",
                                        [IBID_OPTION_DURATION] = "DURATION",
                                        [IBID_OPTION_TEXTS] = "[TEXT, ...]",
                                        [IBID_OPTION_PATHS] = "[PATH, ...]",
                                        [IBID_OPTION_GROUP] = "",
                                        [IBID_OPTION_GROUPS] = "[{...}, ...]",
                                        [IBID_OPTION_PAIRS] = "{NAME: TEXT, ...}",
                                        [IBID_OPTION_PATH_PAIRS] = "{NAME: PATH, ...}"};

    if (row->type == IBID_OPTION_CHOICE)
        return row->choices;
    return (size_t)row->type < IBID_COUNT_OF(names) ? names[row->type] : "...";
}

static void show_options(const struct ibid_options *options, int indent)
{
    for (const struct ibid_option *row = options->rows; row && row->name; row++) {
        printf("%*s%s: %s", indent, "", row->name, type_name(row));
        if (row->least)
            printf(", at least %s", quantity_spell(row->type, row->least).text);
        if (row->most)
            printf(", at most %s", quantity_spell(row->type, row->most).text);
        if (row->required || row->fallback)
            printf(row->required ? " (required)" : " (default %s)", row->fallback);
        putchar('\n');
        if (row->help)
            printf("%*s%s\n", indent + 4, "", row->help);
        if (row->group)
            show_options(row->group, indent + 2);
    }
}

static void show_place(const char *title, const struct ibid_options *options)
{
    if (options->rows) {
        printf("\n%s:\n", title);
        show_options(options, 2);
    }
}

static void show_keys(const struct ibid_keys *keys)
{
    show_place("At the top level", &keys->top_level);
    show_place("In each of links", &keys->link);
    show_place("In each of pipelines", &keys->pipeline);
}

static const struct ibid_keys *keys_of(const union plugin *plugin)
{
    return plugin && plugin_service(plugin) ? plugin_service(plugin)->keys : NULL;
}

int command_keys(const struct invocation *invocation)
{
    const struct ibid_texts no_folders = {0};
    char *names = plugin_names(no_folders);

    (void)invocation;
    puts("The core's keys.");
    show_keys(
        &(struct ibid_keys){.top_level = node_options, .link = link_options, .pipeline = pipeline_options});
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        const struct ibid_keys *keys = keys_of(plugin_find(no_folders, name));
        if (keys) {
            printf("\nThe keys of the %s plugin.\n", name);
            show_keys(keys);
        }
    }
    free(names);
    return EXIT_SUCCESS;
}

static void show_line(const union plugin *plugin)
{
    printf("%-10s %-10s %s\n", plugin->name, plugin_kind_name(plugin->stamp.kind),
           plugin->summary ? plugin->summary : "");
}

static int show_plugin(struct ibid_texts folders, const char *name)
{
    struct ibid_error error;
    const union plugin *plugin = plugin_load(folders, name, ANY_KIND, &error);

    if (!plugin)
        return complain(EXIT_MISTAKE, "%s", error.text);
    show_line(plugin);
    if (keys_of(plugin))
        show_keys(keys_of(plugin));
    else
        puts(plugin->options.rows ? "\nOptions:" : "\nIt has no options.");
    show_options(&plugin->options, 2);
    if (plugin->stamp.kind == IBID_KIND_SERVICE && plugin->service.origin) {
        printf("\nOptions of a pipeline whose origin is %s://...:\n", plugin->name);
        show_options(&plugin->service.origin->options, 2);
    }
    return EXIT_SUCCESS;
}

static int list_plugins(struct ibid_texts folders)
{
    char *names = plugin_names(folders);
    int status = EXIT_SUCCESS;
    struct ibid_error error;

    for (char *rest = names, *name; (name = strsep(&rest, ",")) && *name;) {
        const union plugin *plugin = plugin_load(folders, name, ANY_KIND, &error);
        if (plugin)
            show_line(plugin);
        else
            status = complain(EXIT_FAILURE, "%s", error.text);
    }
    free(names);
    return status;
}

int command_plugins(const struct invocation *invocation)
{
    const struct ibid_texts folders =
        invocation->config ? invocation->config->plugin_path : (struct ibid_texts){0};

    return invocation->operand_count ? show_plugin(folders, invocation->operands[0]) : list_plugins(folders);
}
