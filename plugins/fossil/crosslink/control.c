/* Control artifacts, and how the timeline words what they do. */
#include "crosslink/linker.h"

#include <stdlib.h>

static int by_target_then_name(const void *first, const void *second)
{
    const struct artifact_tag *a = first, *b = second;
    const int order = strcmp(a->target, b->target);

    return order ? order : strcmp(a->name, b->name);
}

static void describe_tag(const struct linker *linker, struct ibid_buffer *out, const struct artifact_tag *tag)
{
    static const struct {
        const char *name, *form;
        bool shows_value; /* or else takes any value as a note */
    } phrases[] = {
        {"*bgcolor", " Change branch background color to \"%h\".", true},
        {"+bgcolor", " Change background color to \"%h\".", true},
        {"+comment", " Edit check-in comment.", true},
        {"+user", " Change user to \"%h\".", true},
        {"+date", " Timestamp %h.", true},
        {"-bgcolor", " Cancel background color", false},
        {"+closed", " Mark \"Closed\"", false},
        {"-closed", " Remove the \"Closed\" mark", false},
    };
    const char *verb = *tag->name == '-' ? "Cancel" : *tag->name == '+' ? "Add" : "Add propagating";
    const char *value_is = "note";
    size_t i = 0;

    while (i < IBID_COUNT_OF(phrases) && strcmp(phrases[i].name, tag->name) != 0)
        i++;
    if (i < IBID_COUNT_OF(phrases)) {
        describe(linker, out, phrases[i].form, tag->value);
        if (phrases[i].shows_value)
            return;
    } else if (ibid_span_starts_with(ibid_span_of(tag->name + 1), "sym-")) {
        describe(linker, out, " %h tag \"%h\"", verb, tag->name + strlen("+sym-"));
    } else {
        describe(linker, out, " %h \"%h\"", verb, tag->name + 1);
        value_is = "value";
    }
    describe(linker, out, tag->value && *tag->value ? " with %h \"%h\"." : ".", value_is, tag->value);
}

void control_link(struct linker *linker, const struct parsed *control)
{
    const size_t count = control->is.tag_count;
    struct artifact_tag *tags = ibid_resize(NULL, count, sizeof *tags);
    struct ibid_buffer comment = {0};
    bool moves_branch = false;

    tags_link(linker, control);
    qsort(memcpy(tags, control->is.tags, count * sizeof *tags), count, sizeof *tags, by_target_then_name);
    for (const struct artifact_tag *tag = tags; tag < tags + count; tag++) {
        const struct ibid_span name = ibid_span_of(tag->name);
        if (tag == tags || strcmp(tag->target, tag[-1].target) != 0) {
            describe(linker, &comment, tag == tags ? "Edit [%l]:" : " Edit [%l]:", tag->target);
            moves_branch = false;
        }
        if (ibid_span_is(name, "*branch")) {
            describe(linker, &comment, " Move to branch [/timeline?r=%h&nd&dp=%u&unhide | %h].", tag->value,
                     tag->target, tag->value);
            moves_branch = true;
        } else if (!moves_branch ||
                   !(ibid_span_starts_with(name, "*sym-") || ibid_span_starts_with(name, "-sym-"))) {
            describe_tag(linker, &comment, tag);
        }
    }
    event_put(linker, control, "g", value_text(ibid_buffer_span(&comment)));
    ibid_buffer_free(&comment);
    free(tags);
}
