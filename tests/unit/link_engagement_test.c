#include "link/peer/engagement.h"
#include "runner.h"

static const struct engagement_settings settings = {
    .enter = 250 * IBID_MILLISECOND, .leave = 200 * IBID_MILLISECOND, .hold_down = 30 * IBID_SECOND};

static bool sample(struct engagement *engagement, uint64_t milliseconds, uint64_t at_second)
{
    return engagement_sample(engagement, &settings, milliseconds * IBID_MILLISECOND, at_second * IBID_SECOND);
}

TEST(one_slow_sample_counts_for_a_quarter_and_asks_for_another)
{
    struct engagement engagement = {0};

    CU_ASSERT(!sample(&engagement, 100, 0));
    CU_ASSERT(sample(&engagement, 500, 2));
    CU_ASSERT(engagement.rtt == 200 * IBID_MILLISECOND && !engagement.semantic);
    CU_ASSERT(!sample(&engagement, 400, 4));
    CU_ASSERT(engagement.rtt == 250 * IBID_MILLISECOND && engagement.semantic);
}

TEST(between_the_thresholds_the_mode_stays)
{
    struct engagement fast = {0}, semantic = {0};

    sample(&semantic, 250, 0);
    for (uint64_t second = 0; second < 600; second += 10) {
        sample(&fast, 249, second);
        sample(&semantic, 201, second);
        CU_ASSERT(!fast.semantic && semantic.semantic);
    }
}

TEST(each_change_is_held_down)
{
    struct engagement engagement = {0};

    sample(&engagement, 250, 100);
    CU_ASSERT(sample(&engagement, 1, 129) && engagement.semantic);
    CU_ASSERT(!sample(&engagement, 1, 130) && !engagement.semantic);
    CU_ASSERT(sample(&engagement, 9000, 159) && !engagement.semantic);
    CU_ASSERT(!sample(&engagement, 9000, 160) && engagement.semantic);
}

TEST(policy_overrides_the_measurement_and_semantic_at_either_end_wins)
{
    const struct engagement quick = {0}, slow = {.semantic = true};

    CU_ASSERT(!engagement_is_semantic(&quick, MODE_AUTO, MODE_AUTO));
    CU_ASSERT(engagement_is_semantic(&slow, MODE_AUTO, MODE_FAST));
    CU_ASSERT(!engagement_is_semantic(&slow, MODE_FAST, MODE_AUTO));
    CU_ASSERT(engagement_is_semantic(&quick, MODE_SEMANTIC, MODE_FAST));
    CU_ASSERT(engagement_is_semantic(&quick, MODE_FAST, MODE_SEMANTIC));
}
