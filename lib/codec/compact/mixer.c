#include "codec/compact/mixer.h"

#include <pthread.h>
#include <stdlib.h>

/* Log-odds are in 256ths, and weights in 65536ths. */
enum { MOST_LOG_ODDS = 2815, STRETCH_BITS = 12, WEIGHT_BITS = 16, ONE = 1 << CHANCE_BITS };

/* A slot is [tag:12][count:4][chance:16]. */
enum { TAG_SHIFT = 20, COUNT_SHIFT = 16, MOST_COUNT = 15 };
enum {
    FEWEST_SLOTS = 256,
    LEAST_SLOT_LIMIT = 4096,
    MOST_SLOTS = 65536,
    TEXT_PER_SLOT = 4,
    SLOTS_PER_CLAIM = 4
};

/* Where in a context's hash its tag and its slot's number lie. */
enum { HASH_TAG_SHIFT = 52, HASH_SLOT_SHIFT = 36 };

enum { FIRST_WEIGHT = 20000, FIRST_EXCEPTION_CHANCE = 512, BIAS_UNIT = 256 };

/* What is learned from one decision is shifted down by these. */
enum { RATE_BITS = 14, WEIGHT_SLOWNESS = 14, BIAS_SLOWNESS = 6 };

enum { MOST_LENGTH = 64, LENGTH_BITS = 7 };

static uint16_t chance_of_log_odds[2 * MOST_LOG_ODDS + 1];
static int16_t log_odds_of_chance[1 << STRETCH_BITS];

static int32_t squash(int64_t log_odds)
{
    log_odds = log_odds > MOST_LOG_ODDS ? MOST_LOG_ODDS : log_odds;
    log_odds = log_odds < -MOST_LOG_ODDS ? -MOST_LOG_ODDS : log_odds;
    return chance_of_log_odds[MOST_LOG_ODDS + log_odds];
}

static void make_tables(void)
{
    const uint64_t unit = UINT64_C(1) << 32;
    const uint64_t step = UINT64_C(4278222805); /* e to the power -1/256 */
    uint64_t power = unit;
    int log_odds = -MOST_LOG_ODDS;

    for (int i = 0; i <= MOST_LOG_ODDS; i++, power = power * step >> 32) {
        const uint64_t chance = (unit << CHANCE_BITS) / (unit + power);
        chance_of_log_odds[MOST_LOG_ODDS + i] = (uint16_t)chance;
        chance_of_log_odds[MOST_LOG_ODDS - i] = (uint16_t)(ONE - chance);
    }
    for (int i = 0; i < 1 << STRETCH_BITS; i++) {
        const int width = ONE >> STRETCH_BITS;
        while (squash(log_odds) < width * i + width / 2)
            log_odds++;
        log_odds_of_chance[i] = (int16_t)log_odds;
    }
}

static void start_afresh(struct odds *odds)
{
    static const int32_t first_log_odds[DECISIONS] = {
        [DECIDE_SAME] = 100, [DECIDE_EXPECTED] = 480, [DECIDE_LENGTH_HIT] = -200};

    *odds = (struct odds){.slot_count = FEWEST_SLOTS,
                          .slots = ibid_resize(NULL, FEWEST_SLOTS, sizeof *odds->slots)};
    for (size_t i = 0; i < FEWEST_SLOTS; i++)
        odds->slots[i] = EVEN_CHANCE;
    for (int routine = 0; routine < ROUTINES; routine++)
        odds->exceptions[routine] = FIRST_EXCEPTION_CHANCE;
    for (int decision = 0; decision < DECISIONS; decision++) {
        odds->biases[decision] = first_log_odds[decision] * BIAS_UNIT;
        for (int i = 0; i < CONTEXTS; i++)
            for (int confidence = 0; confidence < CONFIDENCES; confidence++)
                odds->weights[decision][i][confidence] = FIRST_WEIGHT;
    }
}

void odds_init(struct odds *odds, const struct odds *old, size_t text_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_tables);
    if (old) {
        *odds = *old;
        odds->slots = ibid_resize(NULL, old->slot_count, sizeof *old->slots);
        memcpy(odds->slots, old->slots, old->slot_count * sizeof *old->slots);
    } else {
        start_afresh(odds);
    }
    for (odds->slot_limit = LEAST_SLOT_LIMIT;
         odds->slot_limit < MOST_SLOTS && odds->slot_limit < text_size / TEXT_PER_SLOT;)
        odds->slot_limit *= 2;
}

void odds_destroy(struct odds *odds)
{
    free(odds->slots);
}

/* A context's slot is picked by the low bits of its hash, so after doubling it finds itself in either half.
 */
static void grow(struct odds *odds)
{
    odds->slots = ibid_resize(odds->slots, 2 * odds->slot_count, sizeof *odds->slots);
    memcpy(odds->slots + odds->slot_count, odds->slots, odds->slot_count * sizeof *odds->slots);
    odds->slot_count *= 2;
}

/* A young slot moves nearly to the average of what it has seen; an old one keeps adapting slowly. */
static uint32_t learn(uint32_t slot, int32_t target)
{
    static const int32_t rates[MOST_COUNT + 1] = {12000, 6000, 4400, 3500, 2900, 2400, 2100, 1850,
                                                  1650,  1500, 1350, 1200, 1000, 850,  700,  512};
    const uint32_t count = slot >> COUNT_SHIFT & MOST_COUNT;

    return slot + (uint32_t)((target - (int32_t)(slot & (ONE - 1))) * rates[count] >> RATE_BITS) +
           ((uint32_t)(count < MOST_COUNT) << COUNT_SHIFT);
}

static int32_t wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

/* Rounding down would take a little from every decision that is as good as certain, without end. */
static int32_t shift_to_nearest(int32_t value, int bits)
{
    return (value + (1 << (bits - 1))) >> bits;
}

/* It has no branch that depends on the data, since those would be mispredicted half the time. */
bool mix_bit(struct mixer *mixer, enum decision decision, const struct situation *situation,
             uint32_t question, bool bit)
{
    static const uint8_t confidence[MOST_COUNT + 1] = {0, 0, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3};
    struct odds *odds = mixer->odds;
    const uint32_t matter = ((question * TOPICS + situation->topic) * DECISIONS + decision) * CONTEXTS;
    uint32_t *places[CONTEXTS];
    uint32_t slots[CONTEXTS];
    int32_t *weights[CONTEXTS];
    int32_t opinions[CONTEXTS];
    int64_t sum = (int64_t)odds->biases[decision] * BIAS_UNIT;
    unsigned claims = 0;

    if (odds->claims > odds->slot_count / SLOTS_PER_CLAIM && odds->slot_count < odds->slot_limit)
        grow(odds);
#pragma GCC unroll 4
    for (unsigned i = 0; i < CONTEXTS; i++) {
        const uint64_t hash =
            ((uint64_t)situation->contexts[i] << 32 | (matter + i)) * UINT64_C(0xd6e8feb86659fd93);
        const uint32_t fresh = (uint32_t)(hash >> HASH_TAG_SHIFT) << TAG_SHIFT | EVEN_CHANCE;
        places[i] = &odds->slots[(hash >> HASH_SLOT_SHIFT) & (odds->slot_count - 1)];
        const uint32_t is_known = (*places[i] ^ fresh) >> TAG_SHIFT == 0;
        slots[i] = fresh ^ ((fresh ^ *places[i]) & (0 - is_known));
        claims += !is_known;
        opinions[i] = log_odds_of_chance[(slots[i] & (ONE - 1)) >> (CHANCE_BITS - STRETCH_BITS)];
        weights[i] = &odds->weights[decision][i][confidence[slots[i] >> COUNT_SHIFT & MOST_COUNT]];
        sum += (int64_t)*weights[i] * opinions[i];
    }
    odds->claims += claims;
    const int32_t chance = squash(sum >> WEIGHT_BITS);
    bit = range_code(&mixer->range, (unsigned)chance, bit);

    const int32_t target = bit * (ONE - 1);
    const int32_t error = target - chance;
    odds->biases[decision] = wrapping_add(odds->biases[decision], shift_to_nearest(error, BIAS_SLOWNESS));
#pragma GCC unroll 4
    for (unsigned i = 0; i < CONTEXTS; i++) {
        *weights[i] = wrapping_add(*weights[i], shift_to_nearest(error * opinions[i], WEIGHT_SLOWNESS));
        *places[i] = learn(slots[i], target);
    }
    return bit;
}

static unsigned mix_length(struct mixer *mixer, const struct situation *situation, unsigned expected,
                           unsigned length)
{
    if (mix_bit(mixer, DECIDE_LENGTH_HIT, situation, 0, length == expected))
        return expected;
    const bool longer = expected == 0 || (expected < MOST_LENGTH && mix_bit(mixer, DECIDE_LENGTH_SIDE,
                                                                            situation, 0, length > expected));
    const unsigned end = longer ? MOST_LENGTH : 0;
    unsigned tried = longer ? expected + 1 : expected - 1;

    for (unsigned steps = 0;
         tried != end && !mix_bit(mixer, DECIDE_LENGTH_STEP, situation, 2 * steps + longer, length == tried);
         steps++)
        tried = longer ? tried + 1 : tried - 1;
    return tried;
}

static uint64_t mix_digits(struct mixer *mixer, const struct situation *situation, unsigned length,
                           unsigned learned, uint64_t value)
{
    uint64_t front = 1;
    unsigned left = length - 1;

    for (; left && learned; learned--) {
        left--;
        front = front << 1 | mix_bit(mixer, DECIDE_DIGIT, situation, (uint32_t)front << LENGTH_BITS | length,
                                     value >> left & 1);
    }
    return range_code_bits(&mixer->range, front, value, left);
}

uint64_t mix_unsigned(struct mixer *mixer, const struct situation *situation, struct size_hint hint,
                      uint64_t value)
{
    const unsigned length = mix_length(mixer, situation, hint.expected_length, bit_length(value));
    return length ? mix_digits(mixer, situation, length, hint.learned_bits, value) : 0;
}

int64_t mix_signed(struct mixer *mixer, const struct situation *situation, struct size_hint hint,
                   int64_t value)
{
    const uint64_t magnitude = mix_unsigned(mixer, situation, hint, magnitude_of(value));
    const unsigned size = bit_length(magnitude);

    if (magnitude && mix_bit(mixer, DECIDE_SIGN, situation, size > hint.expected_length, value < 0))
        return (int64_t)(0 - magnitude);
    return (int64_t)magnitude;
}
