/* Messages that wait between the loop and a session's thread, end to end in a buffer. */
#ifndef IBID_NATS_MAILBOX_H
#define IBID_NATS_MAILBOX_H

#include <ibid/buffer.h>
#include <ibid/nats.h>

/* Puts `head` in front of the body. Drops the message if the box would then have over 8 MiB, unless the box
 * is empty. */
void mailbox_add(struct ibid_buffer *box, struct ibid_span head, const struct ibid_nats_message *message);

/* Empties the box. The caller frees the result. */
struct ibid_buffer mailbox_take_all(struct ibid_buffer *box);

/* Cuts the first message from what was taken. A NUL follows each subject. */
struct ibid_nats_message mailbox_next(struct ibid_span *rest);

#endif
