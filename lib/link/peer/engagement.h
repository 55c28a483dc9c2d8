/* Decides from round-trip times whether a hop is slow enough to be worth the codec. */
#ifndef LINK_PEER_ENGAGEMENT_H
#define LINK_PEER_ENGAGEMENT_H

#include <ibid/loop.h>

#define PROBE_MIN_INTERVAL (2 * IBID_SECOND)

enum link_mode { MODE_AUTO, MODE_SEMANTIC, MODE_FAST };

struct engagement_settings {
    uint64_t enter;
    uint64_t leave;
    uint64_t hold_down;
};

/* A zeroed one has measured nothing, and is fast. */
struct engagement {
    bool measured;
    uint64_t rtt; /* smoothed */
    bool semantic;
    uint64_t held_until;
};

/* Returns whether the sample speaks for the other mode, in which case another is wanted soon. */
bool engagement_sample(struct engagement *engagement, const struct engagement_settings *settings,
                       uint64_t rtt, uint64_t now);

bool engagement_disagrees(const struct engagement *engagement, const struct engagement_settings *settings,
                          uint64_t rtt);

/* The mode of the exchanges that this end asks. `ours` and `theirs` are each end's enum link_mode. */
bool engagement_is_semantic(const struct engagement *engagement, unsigned ours, unsigned theirs);

#endif
