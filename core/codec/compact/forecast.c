/* Differences wrap round in 64 bits, so every pair of values has one, and no packet can cause an overflow. */
#include "codec/compact/forecast.h"

static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t minus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

/* Moves `average` a `share`th of the way to `value`. */
static int64_t approach(int64_t average, int64_t value, int64_t share)
{
    return plus(average, minus(value, average) / share);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Four times the logarithm of one more than the size of `miss`. */
static unsigned quarter_bits(int64_t miss)
{
    const uint64_t size = magnitude_of(miss) + 1;
    const unsigned zeros = (unsigned)__builtin_clzll(size);

    return 4 * (63 - zeros) + (unsigned)(size << zeros >> 61 & 3);
}

/* The track of a number that has moved in this document, `back` tokens before the end of the current one. */
static const struct track *moved_track(const struct pass *pass, size_t back, unsigned number,
                                       unsigned current_index)
{
    const struct model *model = pass->model;

    if (back == 0 || back > pass->new.count + 1)
        return NULL;
    const struct history *history = &model->histories[pass->new.count + 1 - back];
    if (back == 1 ? number >= current_index : !(history->changes & 1) || number >= history->track_count)
        return NULL;
    const struct track *track = &model->tracks[history->first_track + number];
    return track->changes & 1 ? track : NULL;
}

unsigned forecast_partner_state(const struct pass *pass, const struct track *track, unsigned index)
{
    return !track->partner ? 0 : moved_track(pass, track->partner, track->partner_number, index) ? 2 : 1;
}

static struct mover *mover_for(struct pass *pass, int64_t move)
{
    return &pass->neighbours.movers[with(0, magnitude_of(move)) % IBID_COUNT_OF(pass->neighbours.movers)];
}

/* Takes as partner the latest number that moved as far, unless the present one has been reliable. */
static void seek_partner(struct pass *pass, const struct subject *subject, int64_t move)
{
    struct track *track = subject->track;
    const struct mover *mover = mover_for(pass, move);
    const size_t back = pass->new.count + 2 - mover->token;

    if (!mover->token || back > UINT16_MAX || __builtin_popcount(track->partner_hits & 15) >= 2)
        return;
    const struct track *other = moved_track(pass, back, mover->number, subject->index);
    if (!other || magnitude_of(other->move) != magnitude_of(move))
        return;
    track->partner = (uint16_t)back;
    track->partner_number = mover->number;
    track->partner_opposes = other->move != move;
    track->partner_hits = 0;
}

static bool code_as_partner(struct pass *pass, const struct subject *subject, int64_t *move)
{
    struct track *track = subject->track;
    const struct track *partner = moved_track(pass, track->partner, track->partner_number, subject->index);

    if (!partner)
        return false;
    const int64_t guess = track->partner_opposes ? minus(0, partner->move) : partner->move;
    const unsigned size = bit_length(magnitude_of(guess));
    const struct situation situation = {
        {track->partner_hits, with(subject->label, track->partner),
         with(track->partner_hits & 3, size < 8 ? size : 8),
         with(subject->label, (track->partner_hits & 1) * 8 + (pass->neighbours.recent & 7))}};
    const bool hit = mix_bit(&pass->mixer, DECIDE_PARTNER, &situation, 0, *move == guess);

    track->partner_hits = (uint8_t)(track->partner_hits << 1 | hit);
    if (hit)
        *move = guess;
    return hit;
}

static void make_guesses(const struct pass *pass, const struct track *track, const struct trail *trail,
                         int64_t old, int64_t guesses[GUESSES])
{
    const struct neighbours *neighbours = &pass->neighbours;
    int64_t product;

    guesses[GUESS_STILL] = 0;
    guesses[GUESS_REPEAT] = track->move;
    guesses[GUESS_DRIFT] = track->drift;
    guesses[GUESS_LEVEL] = track->moves ? minus(track->level, old) : 0;
    guesses[GUESS_PACE] =
        neighbours->usual_move > 0 && !__builtin_mul_overflow(track->move, neighbours->move, &product)
            ? product / neighbours->usual_move
            : track->drift;
    guesses[GUESS_COLUMN_MOVE] = trail->move;
    guesses[GUESS_COLUMN_LEVEL] = trail->count ? minus(trail->level, old) : 0;
    guesses[GUESS_COLUMN_STEP] = trail->count ? minus(plus(trail->last, trail->step), old) : 0;
}

/* Returns the guess that has cost least, here and in the whole column, and sets `cost` to what it has. */
static enum guess_kind best_guess(const struct track *track, const struct column *column, unsigned *cost)
{
    const uint8_t *own = track->moves ? track->costs : column->costs;
    unsigned best = UINT32_MAX;

    for (unsigned kind = 0; kind < GUESSES; kind++) {
        const unsigned ranked = (own[kind] * 3U + column->costs[kind]) * GUESSES + kind;
        best = ranked < best ? ranked : best;
    }
    *cost = own[best % GUESSES];
    return (enum guess_kind)(best % GUESSES);
}

static int64_t code_miss(struct pass *pass, const struct subject *subject, const struct column *column,
                         const int64_t guesses[GUESSES], int64_t old, int64_t move)
{
    struct track *track = subject->track;
    const uint32_t label = subject->label;
    const unsigned age = track->moves < 3 ? track->moves : 3;
    int64_t unit = 1;
    unsigned cost;
    const enum guess_kind kind = best_guess(track, column, &cost);

    if (track->unit > 1) {
        const struct situation divides = {
            {1, with(1, label), with(age, bit_length(track->unit)), with(2, track->unit)}};
        if (mix_bit(&pass->mixer, DECIDE_STRUCTURE, &divides, 0, move % track->unit == 0))
            unit = track->unit;
    }
    const int64_t guess = unit > 1 ? guesses[kind] / unit : guesses[kind];
    const unsigned unit_cost = quarter_bits(unit - 1);
    const unsigned fine = cost > unit_cost ? cost - unit_cost : 0;
    const unsigned expected =
        column->known || track->moves ? (fine + 3) / 4 : (bit_length(magnitude_of(old)) + 2) / 3;
    const uint32_t shape = with(kind, expected);
    const struct situation situation = {{
        with(with(age, fine < 12 ? fine : 12 + fine % 4), kind == GUESS_STILL),
        with(label, shape),
        with(with(track->last_length - expected, pass->neighbours.surprise),
             (track->move < 0) * 2 + (kind == GUESS_STILL)),
        with(with(label, shape),
             magnitude_of(old) < 16 ? (uint64_t)old : 16 + bit_length(magnitude_of(guess))),
    }};
    const struct size_hint hint = {expected, expected < 6 ? 3 : 1};
    const int64_t miss =
        mix_signed(&pass->mixer, &situation, hint, minus(unit > 1 ? move / unit : move, guess));

    track->last_length = (uint8_t)bit_length(magnitude_of(miss));
    pass->neighbours.surprise = (track->last_length > expected + 1) - (track->last_length + 1U < expected);
    return (int64_t)((uint64_t)plus(guess, miss) * (uint64_t)unit);
}

static void score_guesses(struct track *track, struct column *column, const int64_t guesses[GUESSES],
                          int64_t move)
{
    const unsigned weight = track->moves < 5 ? track->moves : 5;
    const unsigned share = 256 / (weight + 1);

    for (unsigned kind = 0; kind < GUESSES; kind++) {
        const unsigned cost = quarter_bits(minus(move, guesses[kind]));
        track->costs[kind] = (uint8_t)((track->costs[kind] * (256 - share) + cost * share + 100) / 256);
        column->costs[kind] = (uint8_t)(column->known ? (column->costs[kind] * 3U + cost + 1) / 4 : cost);
    }
    column->known = true;
}

static void remember(struct pass *pass, const struct subject *subject, struct trail *trail, int64_t old,
                     int64_t move)
{
    struct track *track = subject->track;
    const int64_t new = plus(old, move);

    if (track->unit != 1 && move) {
        const uint64_t unit =
            common_divisor(magnitude_of(move), track->unit ? track->unit : magnitude_of(old));
        track->unit = unit <= INT32_MAX ? (uint32_t)unit : 1;
    }
    if (magnitude_of(track->move) >= 8) {
        pass->neighbours.move = track->move < 0 ? minus(0, move) : move;
        pass->neighbours.usual_move = (int64_t)magnitude_of(track->move);
    }
    track->drift = track->moves ? approach(track->drift, move, 4) : move;
    track->level = approach(track->moves ? track->level : old, new, 4);
    track->move = move;
    track->moves += track->moves < UINT8_MAX;

    trail->step = trail->count ? minus(new, trail->last) : 0;
    trail->level = trail->count ? approach(trail->level, new, 4) : new;
    trail->last = new;
    trail->move = move;
    trail->count++;
    *mover_for(pass, move) = (struct mover){(uint32_t)pass->new.count + 1, (uint8_t)subject->index};
}

int64_t forecast_code(struct pass *pass, const struct subject *subject, int64_t old, int64_t new)
{
    struct track *track = subject->track;
    const uint16_t label = (uint16_t)(subject->label >> 16);
    struct column *column = &pass->model->columns[subject->label % COLUMNS];
    struct trail *trail = &pass->neighbours.trails[subject->label % COLUMNS];
    int64_t guesses[GUESSES];
    int64_t move = minus(new, old);

    if (column->label != label) {
        *column = (struct column){.label = label, .known = track->moves};
        memcpy(column->costs, track->costs, GUESSES);
    }
    if (trail->label != label || trail->scale != track->scale)
        *trail = (struct trail){.label = label, .scale = track->scale};
    make_guesses(pass, track, trail, old, guesses);
    if (!code_as_partner(pass, subject, &move)) {
        move = code_miss(pass, subject, column, guesses, old, move);
        seek_partner(pass, subject, move);
        score_guesses(track, column, guesses, move);
    }
    remember(pass, subject, trail, old, move);
    return plus(old, move);
}
