/* Handlers with their settings, in the order to try them. The caller owns them. */
#ifndef CODEC_HANDLERS_H
#define CODEC_HANDLERS_H

#include <ibid/buffer.h>
#include <ibid/handler.h>

enum { MAX_HANDLERS = 32 };

struct handler {
    const struct ibid_handler *plugin;
    const void *settings;
    struct ibid_span label; /* NAME[/REVISION][#HASH OF SETTINGS] */
};

struct handler_list {
    size_t count;
    const struct handler *items[MAX_HANDLERS];
};

const struct handler *handlers_find(const struct handler_list *list, struct ibid_span label);

/* Fills `picked` with those of `list` that `labels` names, in that order. */
void handlers_pick(const struct handler_list *list, struct ibid_span labels, struct handler_list *picked);

/* Adds to a list of words the labels of those handlers that are, or are not, in `other_labels`. */
void handlers_spell(const struct handler_list *list, struct ibid_span other_labels, bool in_other,
                    struct ibid_buffer *labels);

#endif
