#include "codec/compact/value.h"

#include "base/bytes.h"
#include "codec/compact/edit.h"
#include "codec/compact/forecast.h"

enum { MAX_NUMBERS = 64, MAX_SPARE_DECIMALS = 3 };

/* Binary floating point prints 0.3 as 0.30000000000000004. That is coded as 0.3, and a 4 far to its right. */
struct residue {
    int64_t digits;
    int scale;
};

enum { RESIDUE_LEAST_DIGITS = 14, RESIDUE_DISTANCE = 4 };

static struct decimal without_residue(struct decimal value, struct residue *residue)
{
    *residue = (struct residue){0};
    if (value.scale <= 0 || magnitude_of(value.digits) < (uint64_t)powers_of_ten[RESIDUE_LEAST_DIGITS] ||
        magnitude_of(value.digits) >= (uint64_t)powers_of_ten[18])
        return value;
    for (int cut = value.scale < 17 ? value.scale : 17; cut > RESIDUE_DISTANCE; cut--) {
        const int64_t power = powers_of_ten[cut];
        const int64_t rounded = (value.digits + (value.digits < 0 ? -power : power) / 2) / power;
        const int64_t rest = value.digits - rounded * power;
        if (magnitude_of(rest) < (uint64_t)powers_of_ten[cut - RESIDUE_DISTANCE]) {
            *residue = (struct residue){rest, value.scale};
            return (struct decimal){rounded, value.scale - cut};
        }
    }
    return value;
}

static struct situation about(uint32_t label, unsigned topic, uint64_t detail)
{
    return (struct situation){
        {with(topic, 0), with(label, topic), with(with(topic, 1), detail), with(with(label, topic), detail)}};
}

enum topic {
    ABOUT_SHAPE = 100,
    ABOUT_NUMBER,
    ABOUT_USUAL,
    ABOUT_STYLE,
    ABOUT_SCALE,
    ABOUT_RESIDUE,
    ABOUT_RESIDUE_SCALE
};

static void code_style(struct pass *pass, uint32_t label, struct style *style, struct style wanted)
{
    uint8_t *const parts[] = {&style->notation, &style->width, &style->decimals, &style->marks};
    const uint8_t values[] = {wanted.notation, wanted.width, wanted.decimals, wanted.marks};

    for (unsigned i = 0; i < IBID_COUNT_OF(parts); i++) {
        const struct situation situation = about(label, with(ABOUT_STYLE, i), *parts[i]);
        *parts[i] = (uint8_t)mix_unsigned(&pass->mixer, &situation, (struct size_hint){0, 4}, values[i]);
    }
}

static void set_scale(struct track *track, int scale)
{
    int64_t *const amounts[] = {&track->move, &track->drift, &track->level};
    const int gain = 13 * (scale - track->scale); /* a decimal digit is 13 quarter bits */

    for (size_t i = 0; i < IBID_COUNT_OF(amounts); i++)
        decimal_at((struct decimal){*amounts[i], track->scale}, scale, amounts[i]);
    for (size_t i = 0; i < GUESSES; i++) {
        const int cost = track->costs[i] + gain;
        track->costs[i] = (uint8_t)(cost < 0 ? 0 : cost > 252 ? 252 : cost);
    }
    track->scale = (int16_t)scale;
    track->unit = 0;
}

static void code_scale(struct pass *pass, const struct subject *subject, int scale)
{
    const struct situation situation = about(subject->label, ABOUT_SCALE, (uint64_t)subject->track->scale);
    const int64_t coded = mix_signed(&pass->mixer, &situation, (struct size_hint){2, 4}, scale);

    pass->failed |= magnitude_of(coded) > MAX_SCALE;
    if (!pass->failed)
        set_scale(subject->track, (int)coded);
}

static struct decimal code_residue(struct pass *pass, uint32_t label, struct decimal value,
                                   struct residue residue)
{
    int length = 0;

    for (int64_t rest = value.digits; rest; rest /= 10)
        length++;
    /* Its place is told as the count of significant digits, which is nearly always 16 or 17. */
    const struct situation place = about(label, ABOUT_RESIDUE_SCALE, (uint64_t)value.digits);
    const int sixteen = value.scale - length + 16;
    const int64_t beyond =
        mix_signed(&pass->mixer, &place, (struct size_hint){0, 2}, residue.scale - sixteen);
    struct situation size = about(label, ABOUT_RESIDUE, with((uint32_t)beyond, (uint64_t)value.digits));
    size.contexts[1] = with(size.contexts[1], (uint64_t)(sixteen + beyond % MAX_SCALE));
    const int64_t digits = mix_signed(&pass->mixer, &size, (struct size_hint){6, 16}, residue.digits);
    struct decimal whole = {0, sixteen + (int)(beyond % MAX_SCALE)};

    pass->failed |= !decimal_at(value, whole.scale, &whole.digits) ||
                    __builtin_add_overflow(whole.digits, digits, &whole.digits);
    return whole;
}

static bool code_is_usual(struct pass *pass, const struct subject *subject, bool is_usual)
{
    struct track *track = subject->track;

    if (track->moves >= 3 && !track->oddities) {
        is_usual = mix_routine(&pass->mixer, ROUTINE_SPELLING, is_usual);
    } else {
        const struct situation situation =
            about(subject->label, ABOUT_USUAL,
                  (track->oddities & 7U) << 2 | (track->scale > 0) << 1 | (track->moves > 0));
        is_usual = mix_bit(&pass->mixer, DECIDE_EXPECTED, &situation, 0, is_usual);
    }
    track->oddities = (uint8_t)(track->oddities << 1 | !is_usual);
    return is_usual;
}

/* `new` and `text` are the encoder's. */
static void code_number(struct pass *pass, const struct subject *subject, struct decimal old,
                        const struct number *new, struct ibid_span text)
{
    struct track *track = subject->track;
    struct residue residue = {0};
    struct decimal value = {0};
    int64_t digits = 0;
    bool same_style = true;
    bool same_scale = true;
    bool has_residue = false;

    if (pass->encoding) {
        value = without_residue(new->value, &residue);
        same_style = memcmp(&new->style, &track->style, sizeof new->style) == 0 ||
                     number_is_spelled(new->value, track->style, text);
        same_scale = value.scale <= track->scale && value.scale + MAX_SPARE_DECIMALS >= track->scale &&
                     decimal_at(value, track->scale, &digits);
        has_residue = residue.digits != 0;
    }
    if (!code_is_usual(pass, subject, same_style && same_scale && !has_residue)) {
        const struct situation usual =
            about(subject->label, ABOUT_USUAL, with(track->oddities & 15, track->scale > 0));
        if (!mix_bit(&pass->mixer, DECIDE_STRUCTURE, &usual, 1, same_style))
            code_style(pass, subject->label, &track->style, new->style);
        if (!mix_bit(&pass->mixer, DECIDE_STRUCTURE, &usual, 2, same_scale)) {
            code_scale(pass, subject, value.scale);
            digits = value.digits;
        }
        has_residue = mix_bit(&pass->mixer, DECIDE_STRUCTURE, &usual, 3 + (track->scale > 10), has_residue);
    }
    int64_t old_digits;
    decimal_at(old, track->scale, &old_digits);
    value = (struct decimal){forecast_code(pass, subject, old_digits, digits), track->scale};
    if (has_residue)
        value = code_residue(pass, subject->label, value, residue);

    char spelling[MAX_SPELLING];
    if (!pass->encoding)
        text = ibid_span(spelling, number_spell(value, track->style, spelling));
    pass->failed |= text.size == 0;
    pass_add(pass, text);
}

static struct ibid_span part_of(struct ibid_span text, size_t begin, size_t end)
{
    return ibid_span(text.data + begin, end - begin);
}

/* Returns how many there are, or 0 if there are too many. */
static size_t find_numbers(struct ibid_span text, struct number numbers[MAX_NUMBERS + 1])
{
    size_t count = 0;

    for (size_t from = 0; number_find(text, from, &numbers[count]); from = numbers[count++].end)
        if (count == MAX_NUMBERS)
            return 0;
    return count;
}

struct numbers {
    struct ibid_span text;
    size_t count;
    struct number items[MAX_NUMBERS + 1];
};

static struct ibid_span number_text(const struct numbers *numbers, size_t i)
{
    return part_of(numbers->text, numbers->items[i].begin, numbers->items[i].end);
}

/* The text before number `i`, or after the last. */
static struct ibid_span words_before(const struct numbers *numbers, size_t i)
{
    return part_of(numbers->text, i ? numbers->items[i - 1].end : 0,
                   i < numbers->count ? numbers->items[i].begin : numbers->text.size);
}

static bool only_numbers_differ(const struct numbers *old, const struct numbers *new)
{
    if (old->count != new->count)
        return false;
    for (size_t i = 0; i < new->count; i++) {
        const struct number *number = &new->items[i];
        if (!ibid_span_equal(words_before(old, i), words_before(new, i)))
            return false;
        /* A plain number always spells back as it was read. */
        if (number->style.notation != NOTATION_PLAIN &&
            !ibid_span_equal(number_text(old, i), number_text(new, i)) &&
            !number_is_spelled(number->value, number->style, number_text(new, i)))
            return false;
    }
    return ibid_span_equal(words_before(old, old->count), words_before(new, new->count));
}

/* Gives the token its next track: the source's, if that had `count` of them, or else `fresh`. */
static struct subject next_subject(struct pass *pass, size_t source, struct history *history, size_t count,
                                   const struct track *fresh)
{
    const unsigned index = history->track_count++;
    const bool is_copy = source >= pass->base.count;
    struct track *track = pass_add_track(pass);

    *track = pass_history(pass, source)->track_count == count ? *pass_track(pass, source, index) : *fresh;
    return (struct subject){with(history->label, index * 2 + is_copy), index, track};
}

static void code_numbers(struct pass *pass, size_t source, struct history *history, const struct numbers *old,
                         const struct numbers *new)
{
    bool any_changed = false;

    for (unsigned i = 0; i < old->count && !pass->failed; i++) {
        struct residue residue;
        const struct decimal was = without_residue(old->items[i].value, &residue);
        const struct track fresh = {.style = old->items[i].style, .scale = (int16_t)was.scale};
        const struct subject subject = next_subject(pass, source, history, old->count, &fresh);
        const struct ibid_span text = pass->encoding ? number_text(new, i) : IBID_SPAN("");
        bool changed = true;

        if (any_changed || i + 1 < old->count) {
            const unsigned partner = forecast_partner_state(pass, subject.track, i);
            const struct situation situation = about(
                subject.label, ABOUT_NUMBER, (subject.track->changes & 15U) * 8 + partner * 2 + any_changed);
            changed = !mix_bit(&pass->mixer, DECIDE_SAME, &situation, 1,
                               ibid_span_equal(text, number_text(old, i)));
        }
        any_changed |= changed;
        subject.track->changes = (uint8_t)(subject.track->changes << 1 | changed);
        pass_add(pass, words_before(old, i));
        if (changed)
            code_number(pass, &subject, was, &new->items[pass->encoding ? i : 0], text);
        else
            pass_add(pass, number_text(old, i));
    }
    pass_add(pass, words_before(old, old->count));
}

static int64_t load_integer(struct ibid_span bytes, unsigned flags)
{
    const uint64_t value = (flags & IBID_BIG_ENDIAN ? load_big : load_little)(bytes.data, bytes.size);
    const uint64_t sign = flags & IBID_SIGNED ? UINT64_C(1) << (8 * bytes.size - 1) : 0;

    return (int64_t)((value ^ sign) - sign);
}

static void code_integer(struct pass *pass, size_t source, unsigned flags, struct history *history,
                         struct ibid_span old, struct ibid_span new)
{
    const struct subject subject = next_subject(pass, source, history, 1, &(struct track){0});
    char bytes[sizeof(uint64_t)];

    subject.track->changes = (uint8_t)(subject.track->changes << 1 | 1);
    const int64_t value = forecast_code(pass, &subject, load_integer(old, flags),
                                        pass->encoding ? load_integer(new, flags) : 0);
    (flags & IBID_BIG_ENDIAN ? store_big : store_little)(bytes, (uint64_t)value, (unsigned)old.size);
    pass_add(pass, ibid_span(bytes, old.size));
}

static bool code_is_alike(struct pass *pass, const struct history *past, uint32_t label, size_t count,
                          bool alike)
{
    if (past->track_count == 1 && __builtin_popcount(past->changes) >= 2)
        return mix_routine(&pass->mixer, ROUTINE_SHAPE, alike);
    const struct situation situation =
        about(label, ABOUT_SHAPE, (past->track_count > 0) * 4U + (past->changes > 0) * 2U + (count > 1));
    return mix_bit(&pass->mixer, DECIDE_EXPECTED, &situation, 0, alike);
}

void value_code(struct pass *pass, size_t source, unsigned flags, struct history *history)
{
    const struct token token = pass_token(pass, source);
    struct numbers old, new;

    /* The old value may lie in the new text, which must then hold still. */
    if (!pass_reserve(pass, token.end - token.value_at + (size_t)MAX_NUMBERS * MAX_SPELLING))
        return;
    old.text = token_value(pass, token);
    new.text = pass->encoding ? token_value(pass, pass_token(pass, pass->base.count + pass->new.count))
                              : IBID_SPAN("");
    new.items[0] = (struct number){0};

    const bool is_integer =
        (flags & FIELD_INTEGER) && old.text.size >= 1 && old.text.size <= sizeof(uint64_t);
    old.count = is_integer ? 1 : find_numbers(old.text, old.items);
    new.count = is_integer || !old.count ? 0 : find_numbers(new.text, new.items);
    const bool alike =
        pass->encoding && (is_integer ? new.text.size == old.text.size : only_numbers_differ(&old, &new));

    if (!old.count || !code_is_alike(pass, pass_history(pass, source), history->label, old.count, alike))
        edit_code(pass, history->label, token.value_at, token.end, new.text.size);
    else if (is_integer)
        code_integer(pass, source, flags, history, old.text, new.text);
    else
        code_numbers(pass, source, history, &old, &new);
}
