/* Carries a reply's Date as its offset from the answering node's clock, so that an unchanged reply is the
 * same reply a minute later. In the reply's text, this header stands where the Date stood:
 *
 *     Ibid-Date: OFFSET DATE
 *
 * Both are seconds. DATE is the Date at which the offset was measured, and is of use only to the answerer. */
#ifndef LINK_EXCHANGE_DATES_H
#define LINK_EXCHANGE_DATES_H

#include "codec/codec.h"

struct session;

/* Adds a reply's headers to its `text`, without Ibid-Verdict, and with its Date in the form that will cross.
 * `coding` is NULL if the Date must cross as it is. Sends CLOCK if the peer's idea of this
 * node's clock has become wrong. */
void dates_write_headers(struct session *session, const struct coding *coding, const struct ibid_head *reply,
                         struct ibid_buffer *text);

/* Adds to `out` the headers of a reply that has crossed, with a Date. */
void dates_restore_headers(const struct session *session, struct ibid_span headers, struct ibid_buffer *out);

/* Takes a CLOCK. False if it is malformed. */
bool dates_receive_clock(struct session *session, struct ibid_span payload);

#endif
