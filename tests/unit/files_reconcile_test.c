#include "files_rig.h"
#include "runner.h"

#include <openssl/bn.h>
#include <openssl/sha.h>
#include <stdlib.h>

static struct set numbered_set(size_t count)
{
    struct set set = {0};

    for (size_t i = 0; i < count; i++) {
        const struct digest digest = numbered_digest(i);
        set_add(&set, i / 3, &digest);
    }
    set_seal(&set);
    return set;
}

static struct ranges answer_to(const struct set *server, const struct range *range)
{
    struct ranges asked = {0};
    struct ranges answer = {0};

    ranges_add(&asked, range);
    reconcile_answer(server, &asked, &binary_form, &answer);
    ranges_free(&asked);
    return answer;
}

static struct range range_at(const struct ranges *ranges, size_t index)
{
    struct range_walk walk = ranges_walk(ranges);

    for (size_t i = 0; i <= index; i++)
        CU_ASSERT(ranges_next(&walk));
    return walk.range;
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, SHORT_ID_SIZE);
}

static struct ibid_span sorted(struct ibid_buffer *ids)
{
    if (ids->size)
        qsort(ids->data, ids->size / SHORT_ID_SIZE, SHORT_ID_SIZE, compare_ids);
    return ibid_buffer_span(ids);
}

/* Each side holds an item with its own chance in 100. Returns the largest message. */
static size_t check_random_sets(uint64_t *state, size_t count, uint64_t times, unsigned caller_share,
                                unsigned server_share)
{
    struct set caller = {0};
    struct set server = {0};
    struct ibid_buffer missing = {0};
    struct session session = {0};

    for (size_t i = 0; i < count; i++) {
        const struct digest digest = numbered_digest(i);
        const uint64_t time = random_below(state, times);
        const bool is_held = random_below(state, 100) < caller_share;
        if (is_held)
            set_add(&caller, time, &digest);
        if (random_below(state, 100) >= server_share)
            continue;
        set_add(&server, time, &digest);
        if (!is_held)
            ibid_buffer_add(&missing, ibid_span(&digest, SHORT_ID_SIZE));
    }
    set_seal(&caller);
    set_seal(&server);
    session_run(&session, &caller, &server);
    CU_ASSERT(ibid_span_equal(sorted(&session.lacking), sorted(&missing)));
    session_free(&session);
    ibid_buffer_free(&missing);
    set_free(&caller);
    set_free(&server);
    return session.largest_message;
}

TEST(any_two_sets_give_exactly_what_is_missing)
{
    static const unsigned shares[] = {0, 2, 50, 98, 100};
    static const uint64_t times[] = {1, 20, UINT64_C(1) << 41, INT64_MAX};
    uint64_t state = 1;

    for (size_t trial = 0; trial < 200; trial++)
        check_random_sets(&state,
                          random_below(&state, 2) ? random_below(&state, 70) : random_below(&state, 2000),
                          times[trial / 25 % 4], shares[trial % 5], shares[trial / 5 % 5]);
}

TEST(sessions_that_overflow_a_message_miss_nothing)
{
    static const unsigned caller_shares[] = {0, 90};
    uint64_t state = 2;

    for (size_t i = 0; i < IBID_COUNT_OF(caller_shares); i++) {
        const size_t largest = check_random_sets(&state, 150000, UINT64_C(1) << 41, caller_shares[i], 95);
        CU_ASSERT(largest > MAX_MESSAGE_SIZE * 9 / 10 && largest <= MAX_MESSAGE_SIZE);
    }
}

TEST(an_item_that_is_listed_twice_is_lacking_once)
{
    const struct set nothing = {0};
    const struct digest ids[] = {numbered_digest(1), numbered_digest(2)};
    struct ibid_buffer lacking = {0};
    struct ranges next = {0};
    struct ranges list = {0};

    ranges_add(&list, &(struct range){
                          .mode = RANGE_LIST, .bound = LAST_BOUND, .listed.ids = ids[0].bytes, .count = 1});
    ibid_buffer_add(&lacking, ibid_span(&ids[0], SHORT_ID_SIZE));
    ibid_buffer_add(&lacking, ibid_span(&ids[1], SHORT_ID_SIZE));
    CU_ASSERT_FALSE(reconcile_continue(&nothing, &list, &binary_form, &lacking, &next));
    CU_ASSERT_EQUAL_FATAL(lacking.size, 2 * SHORT_ID_SIZE);
    CU_ASSERT(!compare_ids(lacking.data, &ids[0]) && !compare_ids(lacking.data + SHORT_ID_SIZE, &ids[1]));
    ranges_free(&list);
    ranges_free(&next);
    ibid_buffer_free(&lacking);
}

TEST(what_does_not_fit_becomes_one_trailing_fingerprint)
{
    struct set set = numbered_set(100000);
    struct ranges answer = answer_to(&set, &(struct range){.mode = RANGE_LIST, .bound = LAST_BOUND});

    CU_ASSERT_EQUAL_FATAL(answer.count, 2);
    const struct range list = range_at(&answer, 0);
    const struct range trailing = range_at(&answer, 1);
    const struct fingerprint rest = set_fingerprint(&set, list.count, set.count);
    CU_ASSERT_EQUAL(set_rank(&set, &list.bound), list.count);
    CU_ASSERT(trailing.mode == RANGE_FINGERPRINT && trailing.bound.time == INT64_MAX);
    CU_ASSERT(memcmp(&trailing.fingerprint, &rest, sizeof rest) == 0);
    ranges_free(&answer);
    set_free(&set);
}

/* The specification's words, in OpenSSL's big numbers. */
static void expect_fingerprint(const struct set *set, size_t begin, size_t end)
{
    uint8_t cid[36] = {0x01, 0x55, 0x12, 0x20};
    uint8_t hash[32];
    uint8_t folded[40] = {0};
    BIGNUM *sum = BN_new();
    BIGNUM *term = BN_new();

    for (size_t i = begin; i < end; i++) {
        memcpy(cid + 4, &set->items[i].digest, 32);
        BN_add(sum, sum, BN_lebin2bn(SHA256(cid, sizeof cid, hash), sizeof hash, term));
    }
    BN_bn2lebinpad(sum, folded, sizeof folded);
    for (size_t i = 0; i < 8; i++)
        folded[32 + i] = (uint8_t)((uint64_t)(end - begin) >> 8 * i);
    const struct fingerprint got = set_fingerprint(set, begin, end);
    CU_ASSERT(memcmp(&got, SHA256(folded, sizeof folded, hash), 16) == 0);
    BN_free(sum);
    BN_free(term);
}

TEST(a_fingerprint_is_the_hashed_sum_and_count)
{
    struct set set = numbered_set(600);
    uint64_t state = 3;

    expect_fingerprint(&(struct set){0}, 0, 0);
    expect_fingerprint(&set, 0, set.count);
    for (int trial = 0; trial < 50; trial++) {
        const size_t end = random_below(&state, set.count + 1);
        expect_fingerprint(&set, random_below(&state, end + 1), end);
    }
    set_free(&set);
}

TEST(a_range_that_differs_is_listed_under_32_and_otherwise_split_in_16)
{
    for (size_t count = 0; count < 70; count++) {
        struct set set = numbered_set(count);
        struct ranges first = {0};
        struct ranges answer =
            answer_to(&set, &(struct range){.mode = RANGE_FINGERPRINT, .bound = LAST_BOUND});
        reconcile_begin(&set, &(struct bound){0}, &binary_form, &first);
        CU_ASSERT_EQUAL(first.count, count < 32 ? 1 : 16);
        CU_ASSERT_EQUAL(answer.count, first.count);
        for (size_t i = 0, begin = 0; i < answer.count; i++) {
            const struct range range = range_at(&answer, i);
            const size_t held = set_rank(&set, &range.bound) - begin;
            CU_ASSERT_EQUAL(range.mode, count < 32 ? RANGE_LIST : RANGE_FINGERPRINT);
            CU_ASSERT(count < 32 ? range.count == count : held - count / 16 <= 1);
            begin += held;
        }
        ranges_free(&first);
        ranges_free(&answer);
        set_free(&set);
    }
}

TEST(equal_sets_agree_in_one_round_with_one_skip)
{
    struct set set = numbered_set(1000);
    struct session session = {0};

    session_run(&session, &set, &set);
    CU_ASSERT(session.rounds == 1 && session.lacking.size == 0);
    CU_ASSERT(ibid_span_equal(ibid_buffer_span(&session.answers), IBID_SPAN("\0\0")));
    session_free(&session);
    set_free(&set);
}

static bool is_readable(struct ibid_span bytes)
{
    struct ranges ranges = {0};
    const bool read = ranges_read(bytes, &ranges);

    ranges_free(&ranges);
    return read;
}

TEST(malformed_ranges_are_refused)
{
    char *too_long = ibid_alloc(MAX_MESSAGE_SIZE + 2);

    CU_ASSERT(is_readable(IBID_SPAN("\0\5\2\0\0")));
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\3\0")));               /* no such mode */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\0")));                 /* no bound */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\0\5\0\1")));           /* the same bound twice */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\4\5z\4\1a")));         /* a bound that falls */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\0\0\0\2")));           /* a bound after the last */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\1\0short")));          /* part of a fingerprint */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\2\0\2only one id."))); /* part of a list */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\x84\1more of a digest than there is...")));
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\0\xff\xff\xff\xff\xff\xff\xff\xff\xff\1"))); /* too late */
    CU_ASSERT_FALSE(is_readable(IBID_SPAN("\0\x81\x80\x80\x80\x80\x80\x80\x80\x80\2"))); /* 65 bits */
    for (size_t i = 1; i < MAX_MESSAGE_SIZE + 2; i += 2)
        too_long[i] = 2;
    CU_ASSERT_FALSE(is_readable(ibid_span(too_long, MAX_MESSAGE_SIZE + 2)));
    free(too_long);
}

/* Fills a message with one range, whose bound is a step above the one before. */
static void expect_little_memory(struct ibid_span range)
{
    struct set set = numbered_set(1000);
    struct ibid_buffer message = {0};
    struct ranges asked = {0};
    struct ranges answer = {0};

    while (message.size + range.size <= MAX_MESSAGE_SIZE)
        ibid_buffer_add(&message, range);
    CU_ASSERT(ranges_read(ibid_buffer_span(&message), &asked));
    CU_ASSERT_EQUAL(asked.count, MAX_MESSAGE_SIZE / range.size);
    reconcile_answer(&set, &asked, &binary_form, &answer);
    CU_ASSERT(answer.count > 0 && asked.packed.size + answer.packed.size < 4 * message.size);
    ranges_free(&asked);
    ranges_free(&answer);
    ibid_buffer_free(&message);
    set_free(&set);
}

TEST(tiny_ranges_take_a_small_multiple_of_their_message)
{
    expect_little_memory(IBID_SPAN("\0\2"));   /* skips */
    expect_little_memory(IBID_SPAN("\4\2z"));  /* with a byte of digest */
    expect_little_memory(IBID_SPAN("\2\2\0")); /* empty lists, each of which is answered */
    expect_little_memory(IBID_SPAN("\6\2z\0"));
}
