#include "codec/document.h"

#include "codec/compact/lookback.h"
#include "codec/compact/model.h"

#include <stdlib.h>

struct document *document_new(struct ibid_span text)
{
    struct document *document = ibid_resize(NULL, 1, sizeof *document + text.size);

    *document = (struct document){.holders = 1, .text = ibid_span(document + 1, text.size)};
    if (text.size)
        memcpy(document + 1, text.data, text.size);
    if (!text_parse(document->text, &document->message)) {
        free(document);
        return NULL;
    }
    ibid_sha256(document->text, document->digest);
    return document;
}

struct document *document_hold(struct document *document)
{
    if (document)
        document->holders++;
    return document;
}

void document_release(struct document *document)
{
    if (document && --document->holders == 0) {
        layout_free(document->layout);
        model_free(document->model);
        free(document->lookback);
        free(document);
    }
}

void document_assign(struct document **place, struct document *document)
{
    struct document *old = *place;

    *place = document_hold(document);
    document_release(old);
}

const struct layout *document_layout(struct document *document, const struct handler_list *handlers)
{
    if (!document->layout)
        document->layout = layout_new(document->text, &document->message, handlers);
    return document->layout;
}

size_t document_weight(const struct document *document)
{
    if (!document)
        return 0;
    const size_t fields = document->layout ? document->layout->count : 0;
    return sizeof *document + document->text.size + fields * sizeof(struct field) +
           model_weight(document->model) + (document->lookback ? document->lookback->size : 0);
}
