#include "core_rig.h"

#include "plugin/loader.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const struct handler_list *json_and_raw(void)
{
    static const char *const names[] = {"json", "raw"};
    static struct handler handlers[IBID_COUNT_OF(names)];
    static struct handler_list list;
    struct ibid_error error;

    for (size_t i = list.count; i < IBID_COUNT_OF(names); i++) {
        const union plugin *plugin = plugin_load(PLUGIN_PATH, names[i], IBID_KIND_HANDLER, &error);
        if (!plugin)
            errx(EXIT_FAILURE, "%s", error.text);
        handlers[i] = (struct handler){.plugin = &plugin->handler, .label = ibid_span_of(names[i])};
        list.items[list.count++] = &handlers[i];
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
