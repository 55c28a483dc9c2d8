/* A reply's head, from the wire to a port and from a port to the wire. */
#ifndef HTTP_REPLY_H
#define HTTP_REPLY_H

#include "request.h"

#include <time.h>

/* Puts a parsed final head into the form of <ibid/head.h>, using the parser's scratch buffer, and sets
 * `flags->keep_alive`. False, with `part->error` set, if it must be refused. */
bool reply_accept(struct part *part, struct ibid_buffer *scratch, struct exchange_flags *flags);

/* Clears `flags->keep_alive` if the reply must end the connection. False, having written nothing, if the head
 * is malformed. */
bool reply_write(struct writer *writer, const struct ibid_head *head, struct exchange_flags *flags);

/* A whole reply of our own that explains `fault`. */
void reply_write_fault(struct writer *writer, const struct ibid_fault *fault, time_t date,
                       struct exchange_flags *flags);

/* Whether a reply that comes before its request has ended means that the rest is unwanted. */
static inline bool reply_is_refusal(unsigned status)
{
    return status >= 300;
}

#endif
