/* What budgets let a session carry. The two ends tell each other of theirs, so that a request which would be
 * refused is not sent. Word of a stop would come too late for what is in flight, so an end with a budget also
 * says beforehand how far the other may send bulk. */
#ifndef LINK_SESSION_RATION_H
#define LINK_SESSION_RATION_H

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

    /* The count of bytes sent on the connection at which bulk must stop, or 0 if there is none. */
    uint64_t their_stop; /* for this end, as the other has said */
    uint64_t told_stop;  /* for the other end, as this one has said */
};

/* The stricter of the two ends'. */
enum budget_stage ration_stage(const struct session *session);

/* Whether such an exchange may cross. If not, and `why` is not NULL, it says so for a 503. */
bool ration_allows(const struct session *session, enum ibid_priority priority, bool essential,
                   struct ibid_error *why);

static inline bool ration_allows_parcel(const struct session *session, const struct parcel *parcel,
                                        struct ibid_error *why)
{
    return ration_allows(session, parcel->priority, parcel->essential, why);
}

/* How many more bytes this end may send before bulk stops, by either end's budget. UINT64_MAX if there is no
 * such stop ahead. */
uint64_t ration_room_for_bulk(const struct session *session);

/* Whether a parcel may begin to send `size` bytes. If not, `why` says so. */
bool ration_has_room(const struct session *session, const struct parcel *parcel, uint64_t size,
                     struct ibid_error *why);

/* Call when bytes have crossed. */
void ration_note_traffic(struct session *session);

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
