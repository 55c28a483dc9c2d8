#include "service/call.h"

#include "format/limits.h"

#include <stdlib.h>

static struct call *call_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct call, port);
}

static bool admit(struct ibid_port *port, uint64_t size)
{
    if (size > MAX_MESSAGE_SIZE)
        ibid_port_abort(port, STATUS_TOO_LARGE, "the reply is past the limit of %d bytes", MAX_MESSAGE_SIZE);
    return size <= MAX_MESSAGE_SIZE;
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    if (head->length == IBID_UNKNOWN_LENGTH || admit(port, head->length))
        call_of(port)->head = ibid_head_copy(head);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct ibid_buffer *body = &call_of(port)->body;

    if (admit(port, body->size + data.size))
        ibid_buffer_add(body, data);
    *call_of(port)->size_so_far = body->size;
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    (void)trailers;
    call_of(port)->is_whole = true;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct call *call = call_of(port);
    struct ibid_head *head = call->head;
    struct ibid_buffer body = call->body;

    call->over(call, head, ibid_buffer_span(&body), call->is_whole ? NULL : fault);
    free(head);
    ibid_buffer_free(&body);
}

struct ibid_port *call_port(struct call *call)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .closed = on_closed};

    *call = (struct call){.port.events = &events, .over = call->over, .size_so_far = call->size_so_far};
    return &call->port;
}
