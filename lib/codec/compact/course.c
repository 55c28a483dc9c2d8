#include "codec/compact/course.h"

#include "codec/compact/forecast.h"

enum { SHORTEST_RUN = 2, LONGEST_RUN = 256 };

/* In tokens since the last jump: how long it colours the odds, and when the course counts as settled. */
enum { JUMP_IS_RECENT = 16, COURSE_IS_SETTLED = 32 };

/* Of the 16 documents that a history remembers. */
enum { MOSTLY_CHANGES = 8 };

enum { ASK_FOLLOWS, ASK_JUMPS, ASK_HOME, ASK_INTO_BASE, ASK_OWN_GAP, ASK_KEPT_GAP };
enum { JUMP_HOME, JUMP_INTO_BASE, JUMP_INTO_NEW };

struct course course_start(void)
{
    return (struct course){.since_jump = LONGEST_RUN};
}

/* How many of the base's tokens from `at` have long been left alone. */
static size_t quiet_run(const struct pass *pass, size_t at)
{
    size_t length = 0;

    while (at + length + 1 < pass->base.count && length < LONGEST_RUN &&
           history_is_quiet(&pass->base_histories[at + length]))
        length++;
    return length;
}

struct run {
    size_t at, length; /* in tokens */
    size_t from, size; /* in bytes */
};

static bool run_is_intact(const struct pass *pass, const struct run *run)
{
    const struct field *old = &pass->base.fields[run->at];
    const struct field *new = &pass->target.fields[pass->new.count];

    if (run->length >= pass->target.count - pass->new.count)
        return false;
    for (size_t i = 0; i < run->length; i++)
        if (old[i].offset - run->from != new[i].offset - pass->new.size || old[i].size != new[i].size ||
            old[i].flags != new[i].flags)
            return false;
    return memcmp(pass->base.text + run->from, pass->target.text + pass->new.size, run->size) == 0;
}

static void copy_run(struct pass *pass, const struct run *run)
{
    if (!pass_reserve_tokens(pass, run->length))
        return;
    memcpy(&pass->model->histories[pass->new.count], &pass->base_histories[run->at],
           run->length * sizeof(struct history));
    for (size_t i = 0; !pass->encoding && i < run->length; i++) {
        struct field *field = &pass->rebuilt_fields[pass->new.count + i];
        *field = pass->base.fields[run->at + i];
        field->offset += (uint32_t)(pass->new.size - run->from);
    }
    pass_copy(pass, run->from, run->size);
    pass->new.count += run->length;
}

bool course_code_run(struct course *course, struct pass *pass)
{
    const size_t at = course->cursor.at;
    const size_t length = course->run_left ? 0 : quiet_run(pass, at);

    if (length < SHORTEST_RUN)
        return false;
    const size_t from = pass_token(pass, at).gap_at;
    const struct run run = {at, length, from, pass_token(pass, at + length - 1).end - from};
    const uint32_t label = pass->base_histories[at].label;
    const unsigned recent = latest(pass->neighbours.recent, 2);
    const bool jumped = course->since_jump < JUMP_IS_RECENT;
    const struct situation situation = {TOPIC_RUN,
                                        {CONTEXT(bit_length(length), latest(course->broken_runs, 3)),
                                         CONTEXT(label, length), CONTEXT(label, recent, jumped),
                                         CONTEXT(recent, jumped, latest(course->broken_runs, 1))}};
    const bool intact =
        mix_bit(&pass->mixer, DECIDE_RUN, &situation, 0, pass->encoding && run_is_intact(pass, &run));

    course->broken_runs = course->broken_runs << 1 | !intact;
    if (!intact) {
        course->run_left = length;
        return false;
    }
    copy_run(pass, &run);
    pass->neighbours.recent <<= 1;
    course->cursor.at += length;
    course->since_jump += length;
    return true;
}

/* Whether the token is `source` over again; or, if it is known to be upset, whether its value is. */
static bool code_is_same(const struct course *course, struct pass *pass, const struct plan *plan, bool same)
{
    const struct history *history = pass_history(pass, plan->source);
    const struct track *track = history->track_count == 1 ? pass_track(pass, plan->source, 0) : NULL;
    const enum partner_state partner = track ? forecast_partner_state(pass, track, 0) : PARTNER_NONE;
    const unsigned trust = partner == PARTNER_NONE ? 0 : latest(track->partner_hits, 2);
    const struct neighbours *neighbours = &pass->neighbours;
    const unsigned often = count_ones(history->changes);
    const uint32_t way = CONTEXT(plan->upset, plan->source >= pass->base.count, course->run_left > 0);
    const uint32_t role = CONTEXT(way, history->label);
    const uint32_t habit =
        CONTEXT(role, latest(history->changes, 2), latest(history->upsets, 1), often > MOSTLY_CHANGES);
    const struct situation situation = {
        TOPIC_TOKEN,
        {course->run_left ? CONTEXT(way, bit_length(course->run_left))
                          : CONTEXT(way, latest(history->changes, 3), often, latest(history->upsets, 2)),
         habit,
         plan->upset ? CONTEXT(habit, course->last_jump)
                     : CONTEXT(role, latest(neighbours->recent, 4), partner),
         CONTEXT(way, trust, partner, latest(neighbours->against, 2), (often + 3) / 4,
                 latest(neighbours->recent, 1))}};

    return mix_bit(&pass->mixer, DECIDE_SAME, &situation, plan->new_gap, same);
}

static struct situation about_course(const struct course *course, const struct pass *pass, enum topic topic)
{
    const struct history *history = pass_history(pass, course->cursor.at);
    const bool in_new = course->cursor.at >= pass->base.count;

    return (struct situation){
        topic,
        {CONTEXT(in_new, latest(history->upsets, 1)), CONTEXT(in_new, history->label),
         CONTEXT(in_new, course->last_jump),
         CONTEXT(in_new, history->label, course->last_jump, bit_length(course->since_jump))}};
}

static size_t code_jump(struct course *course, struct pass *pass, const struct situation *step, size_t source)
{
    static const struct size_hint hint = {.expected_length = 3, .learned_bits = 6};
    struct cursor *cursor = &course->cursor;
    const size_t next = pass_next_token(pass);
    const size_t from = cursor_in_base(cursor, pass);
    uint64_t landing = cursor->home;

    if (cursor->home != cursor->at &&
        mix_bit(&pass->mixer, DECIDE_STRUCTURE, step, ASK_HOME, source == cursor->home)) {
        course->last_jump = JUMP_HOME;
    } else if (mix_bit(&pass->mixer, DECIDE_STRUCTURE, step, ASK_INTO_BASE, source < pass->base.count)) {
        const struct situation situation = about_course(course, pass, TOPIC_BASE_JUMP);
        const int64_t distance = mix_signed(&pass->mixer, &situation, hint, (int64_t)source - (int64_t)from);
        landing = from + (uint64_t)distance;
        course->last_jump = CONTEXT(JUMP_INTO_BASE, distance);
    } else {
        const struct situation situation = about_course(course, pass, TOPIC_NEW_JUMP);
        const uint64_t distance = mix_unsigned(&pass->mixer, &situation, hint, next - 1 - source);
        landing = next - 1 - distance;
        course->last_jump = CONTEXT(JUMP_INTO_NEW, distance);
    }
    pass->failed |= landing >= next;
    cursor->home = from;
    course->since_jump = 0;
    return pass->failed ? 0 : (size_t)landing;
}

static struct plan choose(const struct course *course, const struct pass *pass, struct aligner *aligner)
{
    const size_t at = course->cursor.at;
    const struct token token = pass_token(pass, pass_next_token(pass));
    struct plan plan = {.source = aligner_choose(aligner, pass, &course->cursor)};
    const struct token source = pass_token(pass, plan.source);

    plan.new_gap = !gaps_equal(pass, source, token);
    plan.gap_source = plan.new_gap && gaps_equal(pass, pass_token(pass, at), token) ? at : plan.source;
    plan.new_gap &= plan.gap_source == plan.source;
    plan.changed = !values_equal(pass, source, token);
    plan.upset = plan.source != at || plan.new_gap;
    return plan;
}

/* Whether a token that differs from the cursor's does so only in its value. */
static bool code_follows(const struct course *course, struct pass *pass, bool follows)
{
    const struct history *history = pass_history(pass, course->cursor.at);

    if (history->track_count && !history->upsets && course->cursor.at < pass->base.count &&
        course->since_jump >= COURSE_IS_SETTLED)
        return mix_routine(&pass->mixer, ROUTINE_FOLLOWS, follows);
    const struct situation situation = about_course(course, pass, TOPIC_COURSE);
    return mix_bit(&pass->mixer, DECIDE_EXPECTED, &situation, ASK_FOLLOWS, follows);
}

static struct plan code_upset(struct course *course, struct pass *pass, const struct plan *wanted)
{
    struct mixer *mixer = &pass->mixer;
    const size_t at = course->cursor.at;
    struct plan plan = {.source = at, .gap_source = at, .new_gap = true, .upset = true};
    struct situation situation = about_course(course, pass, TOPIC_COURSE);

    if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_JUMPS, wanted->source != at)) {
        plan.source = plan.gap_source = code_jump(course, pass, &situation, wanted->source);
        situation.contexts[2] = course->last_jump;
        if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_OWN_GAP,
                    !wanted->new_gap && wanted->gap_source != at)) {
            plan.new_gap = false;
        } else if (mix_bit(mixer, DECIDE_STRUCTURE, &situation, ASK_KEPT_GAP, !wanted->new_gap)) {
            plan.new_gap = false;
            plan.gap_source = at;
        }
    }
    plan.changed = !code_is_same(course, pass, &plan, !wanted->changed);
    return plan;
}

struct plan course_code_plan(struct course *course, struct pass *pass, struct aligner *aligner)
{
    const struct plan wanted = pass->encoding ? choose(course, pass, aligner) : (struct plan){0};
    struct plan plan = {.source = course->cursor.at, .gap_source = course->cursor.at};

    plan.changed = !code_is_same(course, pass, &plan, !wanted.upset && !wanted.changed);
    if (!plan.changed || code_follows(course, pass, !wanted.upset))
        return plan;
    return code_upset(course, pass, &wanted);
}

void course_advance(struct course *course, struct pass *pass, const struct plan *plan)
{
    struct neighbours *neighbours = &pass->neighbours;

    neighbours->recent = neighbours->recent << 1 | plan->changed;
    if (plan->changed != latest(pass_history(pass, plan->source)->changes, 1))
        neighbours->against = neighbours->against << 1 | plan->changed;
    course->run_left = course->run_left && !plan->changed && !plan->upset ? course->run_left - 1 : 0;
    course->since_jump++;
    course->cursor.at = plan->source + (plan->source + 1 != pass->base.count);
    pass->new.count++;
}
