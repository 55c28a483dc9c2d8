#include "runtime/message/relay.h"

static struct ibid_port *far_of(struct ibid_port *near)
{
    return &IBID_OWNER(near, struct relay, near)->far;
}

static struct ibid_port *near_of(struct ibid_port *far)
{
    return &IBID_OWNER(far, struct relay, far)->near;
}

static void pass_data(struct ibid_port *from, struct ibid_port *to, struct ibid_span data)
{
    ibid_port_send_data(to, data);
    if (ibid_port_blocked(to))
        ibid_port_pause(from);
}

void relay_request_data(struct ibid_port *near, struct ibid_span data)
{
    pass_data(near, far_of(near), data);
}

void relay_near_resumed(struct ibid_port *near)
{
    ibid_port_resume(far_of(near));
}

void relay_reply_data(struct ibid_port *far, struct ibid_span data)
{
    pass_data(far, near_of(far), data);
}

void relay_reply_end(struct ibid_port *far, struct ibid_span trailers)
{
    ibid_port_send_end(near_of(far), trailers);
}

void relay_far_resumed(struct ibid_port *far)
{
    ibid_port_resume(near_of(far));
}
