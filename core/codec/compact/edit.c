#include "codec/compact/edit.h"

#include "codec/compact/matcher.h"

/* The text after a long copy is likelier to go on fitting than the old text is. */
enum { LONG_COPY = 16 };

/* An edit goes to the attic if it is this long, and one part in so many of it is new. */
enum { LEAST_NOVELTY = 8, NOVEL_SHARE = 8 };

struct editor {
    struct pass *pass;
    uint32_t label;
    size_t start;  /* of the new text */
    size_t beside; /* the old byte that the next new one would replace */
    size_t old_end;
    size_t novel;    /* bytes that did not come from around the old text */
    unsigned recent; /* the last steps' kinds, three bits each */
};

static size_t here(const struct pass *pass)
{
    return pass->base.size + pass->new.size;
}

static unsigned byte_before(const struct pass *pass, size_t distance)
{
    return pass->new.size >= distance ? (unsigned char)pass->new.text[pass->new.size - distance] : 0;
}

static unsigned old_byte(const struct editor *editor)
{
    const bool exists = editor->beside != editor->old_end && editor->beside < here(editor->pass);
    return exists ? (unsigned char)*pass_bytes(editor->pass, editor->beside) : 256;
}

static enum step_kind code_kind(const struct editor *editor, enum step_kind kind)
{
    const struct pass *pass = editor->pass;
    const size_t done = here(pass) - editor->start;
    const unsigned place = editor->beside < editor->old_end ? 0 : editor->beside == editor->old_end ? 1 : 2;
    const struct situation situation = {{
        with(editor->recent & 0777, place),
        with(with(editor->label, editor->recent & 077), place),
        with(with(editor->recent & 7, byte_before(pass, 1)), place),
        with(with(editor->label, done < 48 ? done : 48),
             done < 48 ? byte_before(pass, 1) : old_byte(editor) == byte_before(pass, 1)),
    }};
    enum step_kind tried = 0;

    while (tried < STEP_FAR && !mix_bit(&editor->pass->mixer, DECIDE_EDIT, &situation, tried, kind == tried))
        tried++;
    return tried;
}

static void code_letter(struct editor *editor)
{
    struct pass *pass = editor->pass;
    const unsigned letter = pass->encoding ? (unsigned char)pass->new.text[pass->new.size] : 0;
    const unsigned last_two = byte_before(pass, 2) << 8 | byte_before(pass, 1);
    const bool aligned = (editor->recent & 0777) != 0111;
    const struct situation situation = {
        {editor->label, last_two & 0xff, last_two,
         aligned ? with(old_byte(editor), (editor->recent & 7) == 1) : with(last_two, byte_before(pass, 3))}};
    unsigned coded = 1;

    for (int bit = 7; bit >= 0; bit--)
        coded = coded << 1 | mix_bit(&pass->mixer, DECIDE_LETTER, &situation, coded, letter >> bit & 1);
    pass_add(pass, ibid_span(&(unsigned char){(unsigned char)coded}, 1));
    pass->failed |= pass->letters_left-- == 0;
}

static struct situation about(const struct editor *editor, enum step_kind kind, unsigned topic)
{
    const uint32_t what = with(kind, topic);
    return (struct situation){{what, with(what, editor->label), with(what, editor->recent & 077),
                               with(with(what, editor->label), here(editor->pass) - editor->start)}};
}

static void code_copy(struct editor *editor, struct step *step)
{
    enum { ABOUT_PLACE, ABOUT_SIZE };
    struct pass *pass = editor->pass;
    struct mixer *mixer = &pass->mixer;
    const struct situation place = about(editor, step->kind, ABOUT_PLACE);
    const struct situation size = about(editor, step->kind, ABOUT_SIZE);
    uint64_t from = editor->beside;

    if (step->kind == STEP_NEAR)
        from += (uint64_t)mix_signed(mixer, &place, (struct size_hint){3, 2},
                                     (int64_t)step->from - (int64_t)from);
    else if (step->kind == STEP_FAR)
        from = here(pass) - 1 -
               mix_unsigned(mixer, &place, (struct size_hint){bit_length(pass->base.size) - 1, 2},
                            here(pass) - 1 - step->from);
    const uint64_t length = mix_unsigned(mixer, &size, (struct size_hint){3, 3}, step->size - 1) + 1;
    if (step->kind == STEP_TAIL)
        from = editor->old_end - length;

    pass->failed |= length == 0 || length > MAX_TEXT_SIZE || from >= here(pass) ||
                    (from < pass->base.size && from + length > pass->base.size);
    if (pass->failed)
        return;
    *step = (struct step){step->kind, (size_t)from, (size_t)length};
    pass_copy(pass, step->from, step->size);
    editor->novel += step->kind == STEP_FAR && step->size < LONG_COPY ? step->size : 0;
    editor->beside =
        (step->kind == STEP_FAR && step->size < LONG_COPY ? editor->beside : step->from) + step->size;
}

void edit_code(struct pass *pass, uint32_t label, size_t old_at, size_t old_end, size_t size)
{
    struct editor editor = {
        .pass = pass, .label = label, .start = here(pass), .beside = old_at, .old_end = old_end};
    const size_t packet_size = pass->encoding ? pass->mixer.range.out->size : 0;
    struct step step = {0};

    do {
        if (pass->encoding)
            step = matcher_step(
                pass, &(struct search){editor.start, editor.start + size, editor.beside, old_at, old_end});
        step.kind = code_kind(&editor, step.kind);
        if (step.kind == STEP_LETTER) {
            code_letter(&editor);
            editor.beside++;
            editor.novel++;
        } else if (step.kind != STEP_END) {
            code_copy(&editor, &step);
        }
        editor.recent = editor.recent << 3 | (step.kind + 1);
        pass->failed |= range_overrun(&pass->mixer.range);
    } while (!pass->failed && step.kind != STEP_END && step.kind != STEP_TAIL);
    const size_t made = here(pass) - editor.start;
    if (!pass->failed && made >= LEAST_NOVELTY && editor.novel * NOVEL_SHARE >= made)
        ibid_buffer_add(&pass->novelties, ibid_span(pass_bytes(pass, editor.start), made));
    if (pass->encoding)
        pass->edit_bytes += pass->mixer.range.out->size - packet_size;
}
