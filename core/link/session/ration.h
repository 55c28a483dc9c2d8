/* What budgets let a session carry. The two ends tell each other of theirs, so that a request which would be
 * refused is not sent. */
#ifndef LINK_RATION_H
#define LINK_RATION_H

#include "budget/budget.h"
#include "link/session/outbox.h"

struct session;

/* A whole message of no more than this, in an exchange that has begun, crosses even if it is barred. */
enum { TRIFLE = 16 << 10 };

struct ration {
    enum budget_stage their_stage;
    uint64_t their_renewal;
    struct ibid_buffer their_pipelines; /* see ration_next_pipeline */
    uint64_t exhausted_at;              /* when either end's budget was first known to be, or 0 */
};

/* The stricter of the two ends'. */
enum budget_stage ration_stage(const struct session *session);

/* Whether such an exchange may cross. If not, and `why` is not NULL, it says so for a 503. */
bool ration_allows(const struct session *session, enum priority priority, bool essential,
                   struct ibid_error *why);

static inline bool ration_allows_parcel(const struct session *session, const struct parcel *parcel,
                                        struct ibid_error *why)
{
    return ration_allows(session, parcel->priority, parcel->essential, why);
}

/* Ends the connection, if that is the only way to stop much more of a barred parcel that has begun. */
void ration_cut_short(struct session *session, const struct parcel *parcel);

/* Takes off `rest` the `match`, `essential` and `priority` of one of the other end's pipelines, which points
 * into it. */
bool ration_next_pipeline(struct ibid_span *rest, struct pipeline_config *pipeline);

void ration_begin(struct session *session);

/* Takes a BUDGET frame. False if it is malformed. */
bool ration_receive(struct session *session, struct ibid_span payload);

/* A budget_listener, whose context is the network. With no `budget`, any might have changed. */
void ration_review(void *context, const struct budget *budget);

#endif
