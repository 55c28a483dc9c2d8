#include "link/peer/engagement.h"

/* Each sample counts for a quarter. */
enum { SMOOTHING = 4 };

bool engagement_disagrees(const struct engagement *engagement, const struct engagement_settings *settings,
                          uint64_t rtt)
{
    return engagement->semantic ? rtt <= settings->leave : rtt >= settings->enter;
}

bool engagement_sample(struct engagement *engagement, const struct engagement_settings *settings,
                       uint64_t rtt, uint64_t now)
{
    engagement->rtt = engagement->measured ? (engagement->rtt * (SMOOTHING - 1) + rtt) / SMOOTHING : rtt;
    engagement->measured = true;
    if (now >= engagement->held_until && engagement_disagrees(engagement, settings, engagement->rtt)) {
        engagement->semantic = !engagement->semantic;
        engagement->held_until = now + settings->hold_down;
    }
    return engagement_disagrees(engagement, settings, rtt);
}

bool engagement_is_semantic(const struct engagement *engagement, unsigned ours, unsigned theirs)
{
    return ours == MODE_SEMANTIC || theirs == MODE_SEMANTIC || (ours == MODE_AUTO && engagement->semantic);
}
