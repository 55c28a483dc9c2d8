#include "codec/compact/fields.h"

#include "base/hash.h"
#include "codec/compact/align.h"
#include "codec/compact/attic.h"
#include "codec/compact/edit.h"
#include "codec/compact/forecast.h"
#include "codec/compact/matcher.h"
#include "codec/compact/value.h"

#include <stdlib.h>

enum { LONGEST_RUN = 256, LAST_COLUMN = 63, LABEL_TEXT = 48, FLAG_BITS = 5 };

struct walk {
    struct pass pass;
    struct cursor cursor;
    struct aligner aligner;
    size_t run_left;   /* tokens left of a run that is known to hold a change */
    size_t since_jump; /* tokens */
    uint32_t last_jump;
    unsigned broken_runs; /* one bit for each run, latest lowest */
    struct ibid_span attic;
    struct ibid_buffer base_and_attic;
    struct history *fresh_histories; /* for a base that has no model */
};

static uint16_t label_of(struct ibid_span gap, size_t column)
{
    const struct ibid_span end = gap.size > LABEL_TEXT ? ibid_span_after(gap, gap.size - LABEL_TEXT) : gap;
    return (uint16_t)hash_step(hash_span(gap.size, end), column);
}

/* A token's place in its record, given the flags of the tokens up to it. */
static size_t column_of(const struct field *fields, size_t index)
{
    size_t column = 0;

    while (column < index && column < LAST_COLUMN && !(fields[index - column].flags & FIELD_BEGINS_RECORD))
        column++;
    return column;
}

static struct history *first_histories(const struct pass *pass)
{
    struct history *histories = ibid_alloc(pass->base.count * sizeof *histories);

    for (size_t i = 0, column = 0; i < pass->base.count; i++) {
        column = i == 0 || (pass->base.fields[i].flags & FIELD_BEGINS_RECORD)
                     ? 0
                     : column + (column < LAST_COLUMN);
        histories[i].label = label_of(token_gap(pass, pass_token(pass, i)), column);
    }
    return histories;
}

/* How many of the base's tokens from the cursor have long been left alone. */
static size_t quiet_run(const struct walk *walk)
{
    const struct pass *pass = &walk->pass;
    const size_t at = walk->cursor.at;
    size_t length = 0;

    while (at + length + 1 < pass->base.count && length < LONGEST_RUN &&
           history_is_quiet(&pass->base_histories[at + length]))
        length++;
    return length;
}

static bool run_is_intact(const struct pass *pass, size_t at, size_t length, size_t from, size_t size)
{
    const struct field *old = &pass->base.fields[at];
    const struct field *new = &pass->target.fields[pass->new.count];

    if (length >= pass->target.count - pass->new.count)
        return false;
    for (size_t i = 0; i < length; i++)
        if (old[i].offset - from != new[i].offset - pass->new.size || old[i].size != new[i].size ||
            old[i].flags != new[i].flags)
            return false;
    return memcmp(pass->base.text + from, pass->target.text + pass->new.size, size) == 0;
}

/* Most tokens never change, and are passed over with one decision for many. Returns whether any were. */
static bool code_run(struct walk *walk)
{
    struct pass *pass = &walk->pass;
    const size_t at = walk->cursor.at;
    const size_t length = walk->run_left ? 0 : quiet_run(walk);

    if (length < 2)
        return false;
    const size_t from = pass_token(pass, at).gap_at;
    const size_t size = pass_token(pass, at + length - 1).end - from;
    const uint32_t label = pass->base_histories[at].label;
    const uint32_t mood = with(pass->neighbours.recent & 3, walk->since_jump < 16);
    const struct situation situation = {{with(bit_length(length), walk->broken_runs & 7), with(label, length),
                                         with(label, mood), with(mood, walk->broken_runs & 1)}};
    const bool intact = mix_bit(&pass->mixer, DECIDE_RUN, &situation, 0,
                                pass->encoding && run_is_intact(pass, at, length, from, size));
    walk->broken_runs = walk->broken_runs << 1 | !intact;
    if (!intact) {
        walk->run_left = length;
        return false;
    }
    if (!pass_reserve_tokens(pass, length))
        return true;
    memcpy(&pass->model->histories[pass->new.count], &pass->base_histories[at],
           length * sizeof(struct history));
    for (size_t i = 0; !pass->encoding && i < length; i++) {
        struct field *field = &pass->rebuilt_fields[pass->new.count + i];
        *field = pass->base.fields[at + i];
        field->offset += (uint32_t)(pass->new.size - from);
    }
    pass_copy(pass, from, size);
    pass->new.count += length;
    pass->neighbours.recent <<= 1;
    walk->cursor.at += length;
    walk->since_jump += length;
    return true;
}

/* What is known when the question is whether the next token differs from `source`. */
static struct situation outlook(const struct walk *walk, size_t source, bool upset)
{
    const struct pass *pass = &walk->pass;
    const struct history *history = pass_history(pass, source);
    const unsigned partner =
        history->track_count == 1 ? forecast_partner_state(pass, pass_track(pass, source, 0), 0) : 0;
    const unsigned trust = partner ? pass_track(pass, source, 0)->partner_hits & 3U : 0;
    const unsigned recent = pass->neighbours.recent;
    const uint32_t way =
        (uint32_t)upset << 2 | (uint32_t)(source >= pass->base.count) << 1 | (walk->run_left > 0);
    const uint32_t label = (uint32_t)history->label << 3 | way;
    const unsigned often = (unsigned)__builtin_popcount(history->changes);

    return (struct situation){{
        with(way, walk->run_left ? bit_length(walk->run_left)
                                 : (history->changes & 7U) << 8 | often << 2 | (history->upsets & 3U)),
        with(label, (history->changes & 3U) << 2 | (history->upsets & 1U) << 1 | (often > 8)),
        with(label, (recent & 15U) << 2 | partner),
        with(way, (trust * 4 + partner) << 8 | (pass->neighbours.against & 3U) << 4 | (often + 3) / 4 << 1 |
                      (recent & 1)),
    }};
}

static struct situation about_structure(const struct walk *walk, unsigned topic)
{
    const struct history *history = pass_history(&walk->pass, walk->cursor.at);
    const uint32_t what = with(topic, walk->cursor.at >= walk->pass.base.count);

    return (struct situation){
        {with(what, history->upsets & 1), with(what, history->label), with(what, walk->last_jump),
         with(with(what, history->label), with(walk->last_jump, bit_length(walk->since_jump)))}};
}

enum { ABOUT_STEP = 200, ABOUT_BASE_JUMP, ABOUT_NEW_JUMP, ABOUT_FLAGS };
enum { ASK_FOLLOWS, ASK_JUMPS, ASK_HOME, ASK_INTO_BASE, ASK_OWN_GAP, ASK_KEPT_GAP };

static size_t code_jump(struct walk *walk, const struct situation *step, size_t source)
{
    struct pass *pass = &walk->pass;
    struct cursor *cursor = &walk->cursor;
    const size_t next = pass->base.count + pass->new.count;
    const size_t from = cursor->at < pass->base.count ? cursor->at : cursor->home;
    const struct size_hint hint = {3, 6};
    uint64_t landing = cursor->home;
    uint32_t jump = 0;

    if (cursor->home == cursor->at ||
        !mix_bit(&pass->mixer, DECIDE_STRUCTURE, step, ASK_HOME, source == cursor->home)) {
        if (mix_bit(&pass->mixer, DECIDE_STRUCTURE, step, ASK_INTO_BASE, source < pass->base.count)) {
            const struct situation situation = about_structure(walk, ABOUT_BASE_JUMP);
            landing =
                from + (uint64_t)mix_signed(&pass->mixer, &situation, hint, (int64_t)source - (int64_t)from);
            jump = with(1, landing - from);
        } else {
            const struct situation situation = about_structure(walk, ABOUT_NEW_JUMP);
            landing = next - 1 - mix_unsigned(&pass->mixer, &situation, hint, next - 1 - source);
            jump = with(2, next - landing);
        }
    }
    pass->failed |= landing >= next;
    cursor->home = from;
    walk->last_jump = jump;
    walk->since_jump = 0;
    return pass->failed ? 0 : (size_t)landing;
}

/* Where the next token's two parts come from. */
struct plan {
    size_t source;
    size_t gap_source;
    bool new_gap; /* the gap is only an edit of its source's */
    bool changed; /* so is the value */
    bool upset;
};

static struct plan choose(struct walk *walk)
{
    const struct pass *pass = &walk->pass;
    const size_t at = walk->cursor.at;
    const struct token token = pass_token(pass, pass->base.count + pass->new.count);
    struct plan plan = {.source = aligner_choose(&walk->aligner, pass, &walk->cursor)};
    const struct token source = pass_token(pass, plan.source);

    plan.new_gap = !gaps_equal(pass, source, token);
    plan.gap_source = plan.new_gap && gaps_equal(pass, pass_token(pass, at), token) ? at : plan.source;
    plan.new_gap &= plan.gap_source == plan.source;
    plan.changed = !values_equal(pass, source, token);
    plan.upset = plan.source != at || plan.new_gap;
    return plan;
}

static struct plan code_plan(struct walk *walk, struct plan wanted)
{
    struct mixer *mixer = &walk->pass.mixer;
    const size_t at = walk->cursor.at;
    struct plan plan = {.source = at, .gap_source = at};
    struct situation situation = outlook(walk, at, false);

    if (mix_bit(mixer, DECIDE_SAME, &situation, 0, !wanted.upset && !wanted.changed))
        return plan;
    plan.changed = true;
    const struct history *history = pass_history(&walk->pass, at);
    const bool is_routine =
        history->track_count && !history->upsets && at < walk->pass.base.count && walk->since_jump >= 32;
    if (is_routine && mix_routine(mixer, ROUTINE_FOLLOWS, !wanted.upset))
        return plan;
    situation = about_structure(walk, ABOUT_STEP);
    if (!is_routine && mix_bit(mixer, DECIDE_EXPECTED, &situation, ASK_FOLLOWS, !wanted.upset))
        return plan;

    plan.upset = plan.new_gap = true;
    if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_JUMPS, wanted.source != at)) {
        plan.source = plan.gap_source = code_jump(walk, &situation, wanted.source);
        situation.contexts[2] = with(ABOUT_STEP, walk->last_jump);
        if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_OWN_GAP,
                    !wanted.new_gap && wanted.gap_source != at)) {
            plan.new_gap = false;
        } else if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_KEPT_GAP, !wanted.new_gap)) {
            plan.new_gap = false;
            plan.gap_source = at;
        }
    }
    situation = outlook(walk, plan.source, true);
    situation.contexts[2] = with(situation.contexts[1], walk->last_jump);
    plan.changed = !mix_bit(mixer, DECIDE_SAME, &situation, plan.new_gap ? 2 : 0, !wanted.changed);
    return plan;
}

/* Adds the gap to the new text, and returns the token's flags. */
static unsigned code_gap(struct walk *walk, const struct plan *plan, struct history *history)
{
    struct pass *pass = &walk->pass;
    const struct token old = pass_token(pass, plan->gap_source);
    const struct token new = pass->encoding ? pass_token(pass, pass->base.count + pass->new.count) : old;
    const size_t start = pass->new.size;
    unsigned flags = 1;

    history->label = pass_history(pass, plan->gap_source)->label;
    if (!plan->new_gap) {
        pass_copy(pass, old.gap_at, old.value_at - old.gap_at);
        return old.flags;
    }
    edit_code(pass, 0, old.gap_at, old.value_at, new.value_at - new.gap_at);
    const struct ibid_span gap = ibid_span(pass->new.text + start, pass->new.size - start);
    const struct situation situation = {{ABOUT_FLAGS, with(ABOUT_FLAGS, old.flags), label_of(gap, 0),
                                         with(ABOUT_FLAGS, gap.size ? (unsigned char)gap.data[0] : 256)}};
    for (int bit = FLAG_BITS - 1; bit >= 0; bit--) {
        const bool kept =
            mix_bit(&pass->mixer, DECIDE_EXPECTED, &situation, flags, !((old.flags ^ new.flags) >> bit & 1));
        flags = flags << 1 | ((old.flags >> bit & 1) ^ !kept);
    }
    flags &= (1U << FLAG_BITS) - 1;
    history->label = label_of(gap, flags & FIELD_BEGINS_RECORD || !pass->new.count
                                       ? 0
                                       : column_of(pass->new.fields, pass->new.count - 1) + 1);
    return flags;
}

static void keep_value(struct pass *pass, size_t source, struct history *history)
{
    const struct token token = pass_token(pass, source);

    pass_copy(pass, token.value_at, token.end - token.value_at);
    if (!history->changes)
        return;
    history->track_count = pass_history(pass, source)->track_count;
    for (size_t i = 0; i < history->track_count; i++) {
        struct track *track = pass_add_track(pass);
        *track = *pass_track(pass, source, i);
    }
}

/* Returns false after the last token. */
static bool code_token(struct walk *walk)
{
    struct pass *pass = &walk->pass;

    if (!pass_reserve_tokens(pass, 1))
        return false;
    struct history *history = &pass->model->histories[pass->new.count];
    const struct plan plan = code_plan(walk, pass->encoding ? choose(walk) : (struct plan){0});
    const struct history past = *pass_history(pass, plan.source);

    *history = (struct history){.first_track = (uint32_t)pass->model->track_count,
                                .changes = (uint16_t)(past.changes << 1 | plan.changed),
                                .upsets = (uint8_t)(past.upsets << 1 | plan.upset)};
    const unsigned flags = code_gap(walk, &plan, history);
    const size_t value_at = pass->new.size;
    if (plan.changed)
        value_code(pass, plan.source, flags, history);
    else
        keep_value(pass, plan.source, history);
    if (!pass->encoding)
        pass->rebuilt_fields[pass->new.count] =
            (struct field){(uint32_t)value_at, (uint32_t)(pass->new.size - value_at), 0, (uint8_t)flags};

    pass->new.count++;
    pass->neighbours.recent = pass->neighbours.recent << 1 | plan.changed;
    if (plan.changed != (past.changes & 1))
        pass->neighbours.against = pass->neighbours.against << 1 | plan.changed;
    walk->run_left = walk->run_left && !plan.changed && !plan.upset ? walk->run_left - 1 : 0;
    walk->since_jump++;
    walk->cursor.at = plan.source + (plan.source + 1 != pass->base.count);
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
    const struct situation situation = {{ABOUT_FLAGS + 1, ABOUT_FLAGS + 1, ABOUT_FLAGS + 1, ABOUT_FLAGS + 1}};
    uint64_t place = handlers->count;

    if (mix_routine(&pass->mixer, ROUTINE_HANDLER, new == old))
        return old;
    while (place && handlers->items[place - 1]->plugin != new)
        place--;
    place = mix_unsigned(&pass->mixer, &situation, (struct size_hint){2, 0}, place);
    pass->failed |= place > handlers->count;
    return place && !pass->failed ? handlers->items[place - 1]->plugin : NULL;
}

static void begin(struct walk *walk, const struct document *base, const struct dialect *dialect)
{
    struct pass *pass = &walk->pass;
    const struct model *old = base->model && base->model->era == dialect->era ? base->model : NULL;
    struct model *model = pass->model = ibid_alloc(sizeof *model);

    walk->since_jump = LONGEST_RUN;
    pass->base = side_of(base);
    walk->attic = attic_of(base, dialect->era);
    if (walk->attic.size) {
        ibid_buffer_reserve(&walk->base_and_attic, base->text.size + walk->attic.size);
        ibid_buffer_add(&walk->base_and_attic, base->text);
        ibid_buffer_add(&walk->base_and_attic, walk->attic);
        pass->base.text = walk->base_and_attic.data;
        pass->base.size = walk->base_and_attic.size;
    }
    pass->base_histories = old ? old->histories : (walk->fresh_histories = first_histories(pass));
    model->era = dialect->era;
    odds_init(&model->odds, old ? &old->odds : NULL, base->text.size);
    pass->mixer.odds = &model->odds;
    if (old) {
        memcpy(model->columns, old->columns, sizeof model->columns);
        pass->base_tracks = old->tracks;
        pass->track_capacity = old->track_count + old->track_count / 16;
        model->tracks = ibid_resize(NULL, pass->track_capacity, sizeof *model->tracks);
    }
    pass_reserve_tokens(pass, pass->encoding ? pass->target.count : pass->base.count);
}

static struct fields_result walk_through(struct walk *walk)
{
    struct pass *pass = &walk->pass;
    struct fields_result result = {0};

    while (!pass->failed && (code_run(walk) || code_token(walk)))
        pass->failed |= range_overrun(&pass->mixer.range);
    pass->model->history_count = pass->new.count;
    if (pass->failed)
        model_free(pass->model);
    else
        result = (struct fields_result){
            pass->model, attic_extend(walk->attic, ibid_buffer_span(&pass->novelties), pass->model->era),
            pass->edit_bytes};
    ibid_buffer_free(&pass->novelties);
    ibid_buffer_free(&walk->base_and_attic);
    free(walk->fresh_histories);
    return result;
}

struct fields_result fields_encode(const struct document *base, const struct document *document,
                                   const struct dialect *dialect, size_t most_letters,
                                   struct ibid_buffer *out)
{
    struct walk walk = {.pass = {.mixer.range = range_encoder(out),
                                 .encoding = true,
                                 .new = {document->text.data, document->layout->fields, 0, 0},
                                 .target = side_of(document),
                                 .letters_left = most_letters < MAX_LETTERS ? most_letters : MAX_LETTERS}};

    aligner_init(&walk.aligner);
    begin(&walk, base, dialect);
    code_handler(&walk.pass, &dialect->handlers, base->layout->handler, document->layout->handler);
    const struct fields_result result = walk_through(&walk);
    range_finish(&walk.pass.mixer.range);
    aligner_destroy(&walk.aligner);
    matcher_free(walk.pass.matcher);
    return result;
}

struct document *fields_decode(const struct document *base, struct ibid_span packet,
                               const struct dialect *dialect)
{
    struct walk walk = {.pass = {.mixer.range = range_decoder(packet), .letters_left = MAX_LETTERS}};
    struct pass *pass = &walk.pass;

    begin(&walk, base, dialect);
    pass_reserve(pass, base->text.size + 8192);
    const struct ibid_handler *handler = code_handler(pass, &dialect->handlers, base->layout->handler, NULL);
    const struct fields_result result = walk_through(&walk);
    struct document *document = result.model ? document_new(ibid_span(pass->new.text, pass->new.size)) : NULL;

    ibid_buffer_free(&pass->rebuilt_text);
    if (!document) {
        model_free(result.model);
        free(result.attic);
        free(pass->rebuilt_fields);
        return NULL;
    }
    document->model = result.model;
    document->attic = result.attic;
    document->layout = layout_adopt(pass->rebuilt_fields, pass->new.count - 1, &document->message,
                                    document_head_text(document).size, handler);
    return document;
}
