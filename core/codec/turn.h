/* One exchange's use of the references, at either end. */
#ifndef CODEC_TURN_H
#define CODEC_TURN_H

#include "codec/encoding.h"
#include "codec/references.h"

/* Set the first two members and the dialect but for its handlers, and zero the rest. */
struct turn {
    struct references *references;
    struct signer *signer; /* of same_id */
    struct dialect dialect;
    struct lane *lane;           /* held, like the next two */
    struct reference *reference; /* the request's, once it has crossed */
    struct reference *base;      /* the one that it was coded against, if any */
    unsigned misses;
    uint64_t whole_requests; /* the lane's, when the request was last sent */
    size_t decoded;          /* a packet that was malformed counts as the most that it could have made */
};

void turn_close(struct turn *turn);

/* The asker's steps with a request. Planning changes no reference, and may be done again; what was planned is
 * committed when its last byte is written. */
void request_plan(struct turn *turn, struct document *request, struct encoding *encoding);
void request_commit(struct turn *turn, const struct encoding *encoding);
/* The far end could not rebuild it. Plan it again. */
void request_missed(struct turn *turn);

/* The answerer's step: rebuilds and records a request. False if no reference gives one with the right hash.
 * Either way the bytes that it decoded are left in `decoded`. */
bool request_receive(struct turn *turn, const struct packet *packet);

/* The answerer's step when the reply to an earlier request must be sent again. */
void request_reopen(struct turn *turn, struct document *request);

/* At either end: the reply is a stream, so the request is final with no reply to remember. */
void request_accept(struct turn *turn);

/* At either end: the exchange brought no reply, so a new request does not count as shared. */
void request_roll_back(struct turn *turn);

enum likeness {
    LIKENESS_CANONICAL, /* a reply that means the same as the request's last is SAME */
    LIKENESS_EXACT,
    LIKENESS_NONE, /* it goes whole */
};

/* The answerer's steps with a reply, as for a request. `encoding->document` is what the asker will have,
 * which for SAME is the held reply. */
void reply_plan(struct turn *turn, struct document *reply, enum likeness likeness, struct encoding *encoding);
void reply_commit(struct turn *turn, struct document *reply, const struct packet *packet);

/* The asker's step: rebuilds and records a reply. Returns it held, or NULL if no reference gives one whose
 * same_id verifies. */
struct document *reply_receive(struct turn *turn, const struct packet *packet);

/* Whether there is any reply that the next could be compared with. */
bool reply_has_candidates(const struct turn *turn);

static inline bool reply_may_be_reference(const struct document *reply)
{
    return reply->message.head.status < 400;
}

#endif
