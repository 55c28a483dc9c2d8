#include "codec_rig.h"

#include <dlfcn.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct handler built_handler(const char *name)
{
    char *path = ibid_format("%s/%s.so", PLUGIN_FOLDER, name);
    void *library = dlopen(path, RTLD_NOW);
    const struct ibid_handler *plugin = library ? dlsym(library, "ibid_plugin") : NULL;

    free(path);
    if (!plugin)
        errx(EXIT_FAILURE, "%s", dlerror());
    return (struct handler){.plugin = plugin, .label = ibid_span_of(name)};
}

const struct handler_list *json_and_raw(void)
{
    static struct handler json, raw;
    static const struct handler_list list = {2, {&json, &raw}};

    if (!json.plugin) {
        json = built_handler("json");
        raw = built_handler("raw");
    }
    return &list;
}

struct document *document_of(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    struct document *document = size < 0 ? NULL : document_new(ibid_span_of(text));
    if (!document)
        errx(EXIT_FAILURE, "a test's message is not valid: %s", format);
    free(text);
    document_layout(document, json_and_raw());
    return document;
}
