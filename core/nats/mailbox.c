#include "mailbox.h"

enum { MOST_WAITING = 8 << 20, MESSAGE_OVERHEAD = 3 * sizeof(size_t) + 2 /* lengths and NULs */ };

static void add_record(struct ibid_buffer *box, struct ibid_span first, struct ibid_span second)
{
    const size_t size = first.size + second.size;

    ibid_buffer_add(box, ibid_span(&size, sizeof size));
    ibid_buffer_add(box, first);
    ibid_buffer_add(box, second);
}

static struct ibid_span take_record(struct ibid_span *rest)
{
    struct ibid_span record = {.data = rest->data + sizeof record.size};

    memcpy(&record.size, rest->data, sizeof record.size);
    *rest = ibid_span_after(*rest, sizeof record.size + record.size);
    return record;
}

void mailbox_add(struct ibid_buffer *box, struct ibid_span head, const struct ibid_nats_message *message)
{
    const size_t size =
        MESSAGE_OVERHEAD + message->subject.size + message->reply.size + head.size + message->body.size;

    if (box->size && box->size + size > MOST_WAITING)
        return;
    add_record(box, message->subject, IBID_SPAN("\0"));
    add_record(box, message->reply, IBID_SPAN("\0"));
    add_record(box, head, message->body);
}

struct ibid_nats_message mailbox_next(struct ibid_span *rest)
{
    struct ibid_nats_message message;

    message.subject = ibid_span_of(take_record(rest).data);
    message.reply = ibid_span_of(take_record(rest).data);
    message.body = take_record(rest);
    return message;
}

struct ibid_buffer mailbox_take_all(struct ibid_buffer *box)
{
    const struct ibid_buffer all = *box;

    *box = (struct ibid_buffer){0};
    return all;
}
