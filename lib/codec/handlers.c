#include "codec/handlers.h"

#include "runtime/runtime.h"

const struct handler *handlers_find(const struct handler_list *list, struct ibid_span label)
{
    for (size_t i = 0; i < list->count; i++)
        if (ibid_span_equal(list->items[i]->label, label))
            return list->items[i];
    return NULL;
}

void handlers_pick(const struct handler_list *list, struct ibid_span labels, struct handler_list *picked)
{
    picked->count = 0;
    for (struct ibid_span label; picked->count < MAX_HANDLERS && ibid_span_cut(&labels, ',', &label);) {
        const struct handler *handler = handlers_find(list, label);
        if (handler)
            picked->items[picked->count++] = handler;
    }
}

void handlers_spell(const struct handler_list *list, struct ibid_span other_labels, bool in_other,
                    struct ibid_buffer *labels)
{
    for (size_t i = 0; i < list->count; i++)
        if (ibid_words_contain(other_labels, list->items[i]->label) == in_other)
            ibid_words_add(labels, list->items[i]->label);
}
