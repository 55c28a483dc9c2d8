#include "codec/compact/fields.h"

#include "codec/compact/gap.h"
#include "codec/compact/lookback.h"
#include "codec/compact/matcher.h"
#include "codec/compact/value.h"

#include <stdlib.h>
#include <sys/param.h>

/* What the decoder allows at first for the text to grow, and each end for the tracks to, as one part in so
 * many. */
enum { SPARE_TEXT = 8192, SPARE_TRACK_SHARE = 16 };

struct walk {
    struct pass pass;
    struct alignment alignment;
    struct aligner aligner;
    struct ibid_span lookback;
    struct ibid_buffer base_and_lookback;
    struct history *first_histories; /* for a base that has no model */
};

/* Returns false after the last token. */
static bool code_token(struct walk *walk)
{
    struct pass *pass = &walk->pass;

    if (!pass_reserve_tokens(pass, 1))
        return false;
    struct history *history = &pass->model->histories[pass->new.count];
    const struct plan plan = alignment_code_plan(&walk->alignment, pass, &walk->aligner);
    const struct history past = *pass_history(pass, plan.source);

    *history = (struct history){.first_track = (uint32_t)pass->model->track_count,
                                .changes = (uint16_t)(past.changes << 1 | plan.changed),
                                .irregulars = (uint8_t)(past.irregulars << 1 | plan.irregular)};
    const unsigned flags = gap_code(pass, &plan, history);
    const size_t value_at = pass->new.size;
    if (plan.changed)
        value_code(pass, plan.source, flags, history);
    else
        value_keep(pass, plan.source, history);
    if (!pass->encoding)
        pass->rebuilt_fields[pass->new.count] =
            (struct field){(uint32_t)value_at, (uint32_t)(pass->new.size - value_at), 0, (uint8_t)flags};
    alignment_advance(&walk->alignment, pass, &plan);
    return !(flags & FIELD_LAST);
}

static struct side side_of(const struct document *document)
{
    return (struct side){document->text.data, document->layout->fields, document->text.size,
                         document->layout->count + 1};
}

/* The handler is told by its place in the list, from 1, so that a decoder need not run any. */
static const struct ibid_handler *code_handler(struct pass *pass, const struct handler_list *handlers,
                                               const struct ibid_handler *old, const struct ibid_handler *new)
{
    static const struct situation situation = {.topic = TOPIC_HANDLER};
    static const struct size_hint hint = {.expected_length = 2, .learned_bits = 0};
    uint64_t place = handlers->count;

    if (mix_routine(&pass->mixer, ROUTINE_HANDLER, new == old))
        return old;
    while (place && handlers->items[place - 1]->plugin != new)
        place--;
    place = mix_unsigned(&pass->mixer, &situation, hint, place);
    pass->failed |= place > handlers->count;
    return place && !pass->failed ? handlers->items[place - 1]->plugin : NULL;
}

static void begin(struct walk *walk, const struct document *base, const struct dialect *dialect)
{
    struct pass *pass = &walk->pass;
    const struct model *old = base->model && base->model->era == dialect->era ? base->model : NULL;
    struct model *model = pass->model = ibid_alloc(sizeof *model);

    walk->alignment = alignment_start();
    pass->base = side_of(base);
    walk->lookback = lookback_of(base, dialect->era);
    if (walk->lookback.size) {
        ibid_buffer_reserve(&walk->base_and_lookback, base->text.size + walk->lookback.size);
        ibid_buffer_add(&walk->base_and_lookback, base->text);
        ibid_buffer_add(&walk->base_and_lookback, walk->lookback);
        pass->base.text = walk->base_and_lookback.data;
        pass->base.size = walk->base_and_lookback.size;
    }
    pass->base_histories = old ? old->histories : (walk->first_histories = gap_first_histories(pass));
    model->era = dialect->era;
    odds_init(&model->odds, old ? &old->odds : NULL, base->text.size);
    pass->mixer.odds = &model->odds;
    if (old) {
        memcpy(model->columns, old->columns, sizeof model->columns);
        pass->base_tracks = old->tracks;
        pass->track_capacity = old->track_count + old->track_count / SPARE_TRACK_SHARE;
        model->tracks = ibid_resize(NULL, pass->track_capacity, sizeof *model->tracks);
    }
    pass_reserve_tokens(pass, pass->encoding ? pass->target.count : pass->base.count);
}

static struct fields_result walk_through(struct walk *walk)
{
    struct pass *pass = &walk->pass;
    struct fields_result result = {0};

    for (bool more = true; more && !pass->failed;) {
        more = alignment_code_run(&walk->alignment, pass) || code_token(walk);
        pass_check(pass);
    }
    pass_trim(pass);
    if (pass->failed)
        model_free(pass->model);
    else
        result = (struct fields_result){
            pass->model,
            lookback_extend(walk->lookback, ibid_buffer_span(&pass->edited_text), pass->model->era),
            pass->edit_bytes};
    ibid_buffer_free(&pass->edited_text);
    ibid_buffer_free(&walk->base_and_lookback);
    free(walk->first_histories);
    return result;
}

struct fields_result fields_encode(const struct document *base, const struct document *document,
                                   const struct dialect *dialect, size_t most_literals,
                                   struct ibid_buffer *out)
{
    struct walk walk = {.pass = {.mixer.range = range_encoder(out),
                                 .encoding = true,
                                 .new = {document->text.data, document->layout->fields, 0, 0},
                                 .target = side_of(document),
                                 .literals_left = MIN(most_literals, MAX_LITERALS)}};

    aligner_init(&walk.aligner);
    begin(&walk, base, dialect);
    code_handler(&walk.pass, &dialect->handlers, base->layout->handler, document->layout->handler);
    const struct fields_result result = walk_through(&walk);
    range_finish(&walk.pass.mixer.range);
    aligner_destroy(&walk.aligner);
    matcher_free(walk.pass.matcher);
    return result;
}

struct document *fields_decode(const struct document *base, struct ibid_span payload,
                               const struct dialect *dialect)
{
    struct walk walk = {.pass = {.mixer.range = range_decoder(payload), .literals_left = MAX_LITERALS}};
    struct pass *pass = &walk.pass;

    pass_reserve(pass, base->text.size + SPARE_TEXT);
    begin(&walk, base, dialect);
    const struct ibid_handler *handler = code_handler(pass, &dialect->handlers, base->layout->handler, NULL);
    const struct fields_result result = walk_through(&walk);
    struct document *document = result.model ? document_new(ibid_span(pass->new.text, pass->new.size)) : NULL;

    ibid_buffer_free(&pass->rebuilt_text);
    if (!document) {
        model_free(result.model);
        free(result.lookback);
        free(pass->rebuilt_fields);
        return NULL;
    }
    document->model = result.model;
    document->lookback = result.lookback;
    document->layout = layout_adopt(pass->rebuilt_fields, pass->new.count - 1, &document->message,
                                    document_head_text(document).size, handler);
    if (document->layout)
        return document;
    document_release(document);
    return NULL;
}
