/* What budgets let a session carry. The two ends tell each other of theirs, so that a request which would be
 * refused is not sent. Word of a stop would come too late for what is in flight, so an end with a budget also
 * says beforehand how far the other may send bulk. */
#ifndef LINK_SESSION_BUDGET_POLICY_H
#define LINK_SESSION_BUDGET_POLICY_H

#include "link/peer/meter.h"
#include "link/peer/peer.h"
#include "link/session/scheduler.h"

struct session;

/* A whole message of no more than this, in an exchange that has begun, crosses even if it is barred. */
enum { SMALL_MESSAGE = 16 << 10 };

struct budget_policy {
    enum ibid_budget_stage their_stage;
    uint64_t their_renewal;
    struct ibid_buffer their_routes; /* see budget_policy_next_route */
    uint64_t exhausted_at;           /* when either end's budget was first known to be, or 0 */

    /* The count of bytes sent on the connection at which bulk must stop, or 0 if there is none. */
    uint64_t their_stop; /* for this end, as the other has said */
    uint64_t told_stop;  /* for the other end, as this one has said */
};

/* The stricter of the two ends'. */
enum ibid_budget_stage budget_policy_stage(const struct session *session);

/* Whether such an exchange may cross. If not, and `why` is not NULL, it says so for a 503. */
bool budget_policy_allows(const struct session *session, enum ibid_priority priority, bool essential,
                          struct ibid_error *why);

static inline bool budget_policy_allows_source(const struct session *session,
                                               const struct frame_source *source, struct ibid_error *why)
{
    return budget_policy_allows(session, source->priority, source->essential, why);
}

/* How many more bytes this end may send before bulk stops, by either end's budget. UINT64_MAX if there is no
 * such stop ahead. */
uint64_t budget_policy_room_for_bulk(const struct session *session);

/* Whether a frame source may begin to send `size` bytes. If not, `why` says so. */
bool budget_policy_has_room(const struct session *session, const struct frame_source *source, uint64_t size,
                            struct ibid_error *why);

/* Call when bytes have crossed. */
void budget_policy_note_traffic(struct session *session);

/* Ends the connection, if that is the only way to stop much more of a barred frame source that has begun. */
void budget_policy_cut_short(struct session *session, const struct frame_source *source);

/* Takes off `rest` one of the other end's routes, which points into it. */
bool budget_policy_next_route(struct ibid_span *rest, struct route_hint *route);

void budget_policy_begin(struct session *session, bool theirs_is_exhausted);

/* Takes a BUDGET frame. False if it is malformed. */
bool budget_policy_receive(struct session *session, struct ibid_span payload);

/* This end's budget may have changed. */
void budget_policy_review(struct session *session);

#endif
