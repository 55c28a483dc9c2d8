#include "handler_rig.h"

#include <dlfcn.h>
#include <ibid/handler.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const standard_order[] = {"json", "xml", "html", "text", "raw"};

struct field {
    struct ibid_span value;
    bool begins_record;
    struct ibid_span key;
};

struct ibid_splitter {
    struct ibid_span unmarked; /* what follows the last field */
    struct field *fields;
    size_t count;
    struct field *record;
    bool record_is_due;
};

void ibid_field(struct ibid_splitter *out, struct ibid_span value)
{
    const char *end = out->unmarked.data + out->unmarked.size;

    CU_ASSERT_FATAL(value.data >= out->unmarked.data && value.data + value.size <= end);
    out->unmarked = ibid_span_between(value.data + value.size, end);
    out->fields[out->count] = (struct field){.value = value, .begins_record = out->record_is_due};
    if (out->record_is_due)
        out->record = &out->fields[out->count];
    out->record_is_due = false;
    out->count++;
}

void ibid_record(struct ibid_splitter *out)
{
    out->record_is_due = true;
}

void ibid_key(struct ibid_splitter *out, struct ibid_span key)
{
    CU_ASSERT(out->record && !out->record_is_due && key.size);
    if (out->record && !out->record->key.size)
        out->record->key = key;
}

static const struct ibid_handler *load(const char *name)
{
    static const struct ibid_handler *loaded[IBID_COUNT_OF(standard_order)];
    size_t place = 0;

    while (strcmp(standard_order[place], name) != 0)
        place++;
    if (!loaded[place]) {
        char *path = ibid_format("%s/%s.so", PLUGIN_FOLDER, name);
        void *library = dlopen(path, RTLD_NOW);
        free(path);
        loaded[place] = library ? dlsym(library, "ibid_plugin") : NULL;
    }
    if (!loaded[place]) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return loaded[place];
}

static char *exact_copy(struct ibid_span body)
{
    char *copy = ibid_alloc(body.size);

    return body.size ? memcpy(copy, body.data, body.size) : copy;
}

static void add_text(struct ibid_buffer *buffer, const char *text)
{
    ibid_buffer_add(buffer, ibid_span_of(text));
}

static void draw(const struct ibid_splitter *out, const char *at, struct ibid_buffer *picture)
{
    for (const struct field *field = out->fields; field < out->fields + out->count; field++) {
        ibid_buffer_add(picture, ibid_span_between(at, field->value.data));
        add_text(picture, field->begins_record ? "¶" : "");
        ibid_buffer_add(picture, field->key);
        add_text(picture, "«");
        ibid_buffer_add(picture, field->value);
        add_text(picture, "»");
        at = field->value.data + field->value.size;
    }
    ibid_buffer_add(picture, out->unmarked);
}

/* `picture` may be NULL. */
static bool run(const char *name, struct ibid_span original, struct ibid_buffer *picture)
{
    const struct ibid_handler *handler = load(name);
    char *copy = exact_copy(original);
    const struct ibid_span body = ibid_span(copy, original.size);
    struct ibid_splitter out = {.unmarked = body,
                                .fields = ibid_resize(NULL, body.size + 1, sizeof(struct field))};
    const bool claimed = (!handler->sniff || handler->sniff(NULL, body)) &&
                         (!handler->split || handler->split(NULL, body, &out));

    if (picture)
        draw(&out, copy, picture);
    free(out.fields);
    free(copy);
    return claimed;
}

bool claims(const char *handler, struct ibid_span body)
{
    return run(handler, body, NULL);
}

bool goes_to(const char *handler, const char *body)
{
    for (size_t i = 0; i < IBID_COUNT_OF(standard_order); i++)
        if (claims(standard_order[i], ibid_span_of(body)))
            return strcmp(standard_order[i], handler) == 0;
    return false;
}

static char *without_marks(const char *picture)
{
    char *body = ibid_alloc(strlen(picture) + 1);

    for (char *to = body; *picture;) {
        const struct ibid_span rest = ibid_span_of(picture);
        if (ibid_span_starts_with(rest, "¶"))
            picture = strstr(picture, "«");
        else if (ibid_span_starts_with(rest, "«") || ibid_span_starts_with(rest, "»"))
            picture += strlen("«");
        else
            *to++ = *picture++;
    }
    return body;
}

bool marks(const char *handler, const char *picture)
{
    char *body = without_marks(picture);
    struct ibid_buffer drawn = {0};
    const bool as_pictured = run(handler, ibid_span_of(body), &drawn) && goes_to(handler, body) &&
                             ibid_span_is(ibid_buffer_span(&drawn), picture);

    if (!as_pictured)
        printf("\n%s marked: %.*s\n", handler, IBID_SPAN_ARGS(ibid_buffer_span(&drawn)));
    ibid_buffer_free(&drawn);
    free(body);
    return as_pictured;
}

bool spans_equal(const char *handler, struct ibid_span held, struct ibid_span fresh)
{
    char *a = exact_copy(held), *b = exact_copy(fresh);
    const bool equal = load(handler)->equal(NULL, ibid_span(a, held.size), ibid_span(b, fresh.size));

    free(a);
    free(b);
    return equal;
}

static int count_equal_ways(const char *handler, const char *a, const char *b)
{
    return spans_equal(handler, ibid_span_of(a), ibid_span_of(b)) +
           spans_equal(handler, ibid_span_of(b), ibid_span_of(a));
}

bool same(const char *handler, const char *a, const char *b)
{
    return count_equal_ways(handler, a, b) == 2;
}

bool different(const char *handler, const char *a, const char *b)
{
    return count_equal_ways(handler, a, b) == 0;
}

char *nested(const char *before, const char *middle, const char *after, size_t count)
{
    struct ibid_buffer text = {0};

    for (size_t i = 0; i <= 2 * count; i++)
        add_text(&text, i < count ? before : i == count ? middle : after);
    ibid_buffer_add_byte(&text, '\0');
    return text.data;
}
