/* What <ibid/store.h> asks of every store. */
#include "store_fixture.h"

#include <ibid/buffer.h>

#include <stdio.h>

TEST(keys_are_ordered_as_unsigned_bytes)
{
    store_begin(ROOMY);
    CU_ASSERT(STORE_HOLDS(""));
    CU_ASSERT(APPLY(PUT("\xff", "6"), PUT("ab", "4"), PUT("a\0", "3"), PUT("\x80", "5"), PUT("a", "2"),
                    PUT("\0", "1")));
    CU_ASSERT(STORE_HOLDS("\0=1 a=2 a\0=3 ab=4 \x80=5 \xff=6 "));
    store_end();
}

TEST(a_scan_starts_at_a_key_and_stops_when_told)
{
    store_begin(ROOMY);
    CU_ASSERT(APPLY(PUT("b", "1"), PUT("d", "2"), PUT("f", "3")));
    CU_ASSERT(store_lists(IBID_SPAN("d"), SIZE_MAX, IBID_SPAN("d=2 f=3 ")));
    CU_ASSERT(store_lists(IBID_SPAN("c"), 1, IBID_SPAN("d=2 ")));
    CU_ASSERT(store_lists(ibid_span(NULL, 0), 2, IBID_SPAN("b=1 d=2 ")));
    CU_ASSERT(store_lists(IBID_SPAN("\xff"), SIZE_MAX, IBID_SPAN("")));
    store_end();
}

TEST(a_get_finds_only_its_own_key)
{
    store_begin(ROOMY);
    CU_ASSERT(store_gives(IBID_SPAN("b"), IBID_SPAN("")));
    CU_ASSERT(APPLY(PUT("b", "1"), PUT("bb", "22"), PUT("empty", "")));
    CU_ASSERT(store_gives(IBID_SPAN("b"), IBID_SPAN("1")) && store_gives(IBID_SPAN("bb"), IBID_SPAN("22")));
    CU_ASSERT(store_gives(IBID_SPAN("a"), IBID_SPAN("")) && store_gives(IBID_SPAN("z"), IBID_SPAN("")));
    CU_ASSERT(store_gives(IBID_SPAN("empty"), IBID_SPAN("")));
    CU_ASSERT(APPLY(REMOVE("b")));
    CU_ASSERT(store_gives(IBID_SPAN("b"), IBID_SPAN("")));
    CU_ASSERT(STORE_HOLDS("bb=22 empty= "));
    store_end();
}

TEST(changes_take_effect_in_order)
{
    store_begin(ROOMY);
    CU_ASSERT(store_apply(NULL, 0));
    CU_ASSERT(APPLY(PUT("a", "1"), PUT("a", "2"), PUT("b", "3"), REMOVE("b"), REMOVE("c"), PUT("c", "4"),
                    REMOVE("absent"), {.key = IBID_SPAN("empty")}));
    CU_ASSERT(STORE_HOLDS("a=2 c=4 empty= "));
    store_end();
}

TEST(a_refused_batch_changes_nothing)
{
    store_begin(10);
    CU_ASSERT(APPLY(PUT("a", "1"), PUT("b", "2")));
    CU_ASSERT_FALSE(APPLY(REMOVE("a"), PUT("b", "3"), PUT("b", "4"), PUT("c", "far too long")));
    CU_ASSERT(store_said("is full: max_size is 10 bytes"));
    CU_ASSERT(STORE_HOLDS("a=1 b=2 "));
    store_end();
}

TEST(a_full_store_takes_whatever_does_not_grow_it)
{
    store_begin(10);
    CU_ASSERT(APPLY(PUT("a", "123456789")));
    CU_ASSERT_FALSE(APPLY(PUT("b", "")));
    CU_ASSERT(APPLY(PUT("a", "987654321")));
    CU_ASSERT(APPLY(PUT("b", "123456789"), REMOVE("a")));
    CU_ASSERT(APPLY(PUT("b", "1234567")));
    CU_ASSERT(APPLY(PUT("c", "1")));
    CU_ASSERT(STORE_HOLDS("b=1234567 c=1 "));
    store_end();
}

TEST(batches_and_values_may_be_large)
{
    const struct edition huge = {1, 2, 16 * MIB}, many = {2, 4000, 10 * KIB};

    store_begin(ROOMY);
    CU_ASSERT(store_write(huge) && store_holds(huge));
    CU_ASSERT(store_write(many) && store_holds(many));
    store_end();
}

enum { MODEL_KEYS = 300, MODEL_BOUND = 200 * 1024, LONGEST_VALUE = 3000, LONGEST_BATCH = 12 };

/* The latest change to each key, in the order of the keys. */
struct model {
    struct ibid_change latest[MODEL_KEYS];
};

static size_t model_size(const struct model *model)
{
    size_t size = 0;

    for (const struct ibid_change *record = model->latest; record < model->latest + MODEL_KEYS; record++)
        size += record->remove ? 0 : record->key.size + record->value.size;
    return size;
}

static bool store_matches(const struct model *model, size_t first, size_t most)
{
    struct ibid_buffer expected = {0};

    for (size_t i = first, listed = 0; i < MODEL_KEYS && listed < most; i++) {
        const struct ibid_change *record = &model->latest[i];
        if (record->remove)
            continue;
        ibid_buffer_printf(&expected, "%.*s=%.*s ", IBID_SPAN_ARGS(record->key),
                           IBID_SPAN_ARGS(record->value));
        listed++;
    }
    const bool same = store_lists(model->latest[first].key, most, ibid_buffer_span(&expected));
    ibid_buffer_free(&expected);
    return same;
}

TEST(random_batches_agree_with_a_model)
{
    static char keys[MODEL_KEYS][4], letters[2 * LONGEST_VALUE];
    struct model model;
    uint64_t seed = 1;
    size_t refusals = 0;

    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + random_below(&seed, 26));
    for (size_t i = 0; i < MODEL_KEYS; i++) {
        snprintf(keys[i], sizeof keys[i], "%03zu", i);
        model.latest[i] = (struct ibid_change){.key = ibid_span_of(keys[i]), .remove = true};
    }
    store_begin(MODEL_BOUND);
    for (int round = 0; round < 600; round++) {
        struct ibid_change batch[LONGEST_BATCH];
        const size_t count = 1 + random_below(&seed, LONGEST_BATCH);
        struct model next = model;

        for (size_t i = 0; i < count; i++) {
            struct ibid_change *change = &next.latest[random_below(&seed, MODEL_KEYS)];
            change->value.data = letters + random_below(&seed, LONGEST_VALUE);
            change->value.size = random_below(&seed, LONGEST_VALUE);
            change->remove = random_below(&seed, 3) == 0;
            batch[i] = *change;
        }
        const bool fits = model_size(&next) <= MODEL_BOUND;
        CU_ASSERT_EQUAL(store_apply(batch, count), fits);
        model = fits ? next : model;
        refusals += !fits;
        const size_t first = random_below(&seed, MODEL_KEYS);
        CU_ASSERT(store_matches(&model, first, 1 + random_below(&seed, 20)));
        const struct ibid_change *latest = &model.latest[first];
        CU_ASSERT(store_gives(latest->key, latest->remove ? IBID_SPAN("") : latest->value));
    }
    CU_ASSERT(refusals > 0);
    CU_ASSERT(store_matches(&model, 0, SIZE_MAX));
    store_end();
}
