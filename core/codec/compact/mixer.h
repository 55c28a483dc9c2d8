/* Learns the odds of each yes-or-no decision, and codes it at those odds.
 *
 * The caller describes the situation in a few ways, its contexts. Each context remembers how the decision has
 * gone in it before, and their opinions are mixed by how well each has predicted. All arithmetic is on
 * integers, so every machine learns exactly alike. */
#ifndef COMPACT_MIXER_H
#define COMPACT_MIXER_H

#include "codec/compact/range.h"

/* Each has weights of its own. */
enum decision {
    DECIDE_RUN,
    DECIDE_SAME,
    DECIDE_EXPECTED, /* any that nearly always goes the usual way */
    DECIDE_STRUCTURE,
    DECIDE_PARTNER,
    DECIDE_SIGN,
    DECIDE_LENGTH_HIT,
    DECIDE_LENGTH_SIDE,
    DECIDE_LENGTH_STEP,
    DECIDE_DIGIT,
    DECIDE_EDIT,
    DECIDE_LETTER,
    DECISIONS,
};

/* Decisions that go the same way almost without fail. Each has one chance, and no contexts to look up. */
enum routine { ROUTINE_HANDLER, ROUTINE_FOLLOWS, ROUTINE_SHAPE, ROUTINE_SPELLING, ROUTINES };

enum { CONTEXTS = 4, CONFIDENCES = 4 };

struct situation {
    uint32_t contexts[CONTEXTS];
};

struct odds {
    uint32_t *slots;
    size_t slot_count;
    size_t slot_limit;
    size_t claims; /* slots given to a new context since the table last grew */
    int32_t weights[DECISIONS][CONTEXTS][CONFIDENCES];
    int32_t biases[DECISIONS];
    uint16_t exceptions[ROUTINES]; /* the chance of each */
};

struct mixer {
    struct range_coder range;
    struct odds *odds;
};

/* Starts from what `old` has learned, or from nothing if it is NULL. The table may grow as suits a text of
 * `text_size`. */
void odds_init(struct odds *odds, const struct odds *old, size_t text_size);
void odds_destroy(struct odds *odds);

/* Folds one more fact into a context. */
static inline uint32_t with(uint32_t context, uint64_t fact)
{
    return (uint32_t)(((uint64_t)context << 32 ^ context ^ (fact + 1)) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline unsigned bit_length(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline uint64_t magnitude_of(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

/* `question` tells apart the decisions that are made in one situation. */
bool mix_bit(struct mixer *mixer, enum decision decision, const struct situation *situation,
             uint32_t question, bool bit);

static inline bool mix_routine(struct mixer *mixer, enum routine routine, bool as_usual)
{
    uint16_t *chance = &mixer->odds->exceptions[routine];

    as_usual = !range_code(&mixer->range, *chance, !as_usual);
    *chance = (uint16_t)(as_usual ? *chance - (*chance >> 6) : *chance + ((UINT16_MAX - *chance) >> 6));
    return as_usual;
}

/* A number's length in bits, as a departure from `expected_length`; then the next `learned_bits` after its
 * leading 1; then the rest at even odds. */
struct size_hint {
    unsigned expected_length;
    unsigned learned_bits;
};

uint64_t mix_unsigned(struct mixer *mixer, const struct situation *situation, struct size_hint hint,
                      uint64_t value);
int64_t mix_signed(struct mixer *mixer, const struct situation *situation, struct size_hint hint,
                   int64_t value);

#endif
