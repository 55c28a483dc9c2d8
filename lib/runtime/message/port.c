#include <ibid/port.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SENT_END = 1, PAUSED = 2 };

struct held_fault {
    struct ibid_fault fault;
    char why[400];
};

static void deliver_notice(void *context)
{
    struct ibid_port *port = context;

    if (port->other) {
        if (port->events->resumed && !ibid_port_blocked(port))
            port->events->resumed(port);
        return;
    }
    struct ibid_fault *fault = port->fault;
    port->fault = NULL;
    port->events->closed(port, fault);
    free(fault);
}

static void attach(struct ibid_port *port, struct ibid_port *other, struct ibid_loop *loop)
{
    port->other = other;
    port->flags = 0;
    ibid_task_init(&port->notice, loop, deliver_notice, port);
}

static void detach(struct ibid_port *port, const struct held_fault *fault)
{
    if (fault) {
        struct held_fault *copy = ibid_alloc(sizeof *copy);
        *copy = *fault;
        copy->fault.why = copy->why;
        port->fault = &copy->fault;
    }
    port->other = NULL;
    ibid_task_post(&port->notice);
}

static void part(struct ibid_port *port, const struct held_fault *fault)
{
    detach(port->other, fault);
    detach(port, fault);
}

void ibid_port_join(struct ibid_loop *loop, struct ibid_port *asker, struct ibid_port *answerer)
{
    attach(asker, answerer, loop);
    attach(answerer, asker, loop);
}

void ibid_port_hand_over(struct ibid_port *from, struct ibid_port *to)
{
    const bool resumption_is_due = !ibid_list_empty(&from->notice.link);

    attach(to, from->other, from->notice.loop);
    to->flags = from->flags;
    to->other->other = to;
    from->other = NULL;
    ibid_task_cancel(&from->notice);
    if (resumption_is_due)
        ibid_task_post(&to->notice);
}

bool ibid_port_open(const struct ibid_port *port)
{
    return port->other != NULL;
}

static bool may_send(const struct ibid_port *port)
{
    return port->other && !(port->flags & SENT_END);
}

void ibid_port_send_head(struct ibid_port *port, const struct ibid_head *head)
{
    if (may_send(port))
        port->other->events->head(port->other, head);
}

void ibid_port_send_data(struct ibid_port *port, struct ibid_span data)
{
    if (may_send(port) && data.size)
        port->other->events->data(port->other, data);
}

void ibid_port_send_end(struct ibid_port *port, struct ibid_span trailers)
{
    if (!may_send(port))
        return;
    port->flags |= SENT_END;
    port->other->events->end(port->other, trailers);
    if (port->other && (port->other->flags & SENT_END))
        part(port, NULL);
}

void ibid_port_send(struct ibid_port *port, const struct ibid_head *head, struct ibid_span body)
{
    struct ibid_head whole = *head;

    whole.length = body.size;
    ibid_port_send_head(port, &whole);
    ibid_port_send_data(port, body);
    ibid_port_send_end(port, IBID_SPAN(""));
}

void ibid_port_abort(struct ibid_port *port, unsigned status, const char *format, ...)
{
    va_list arguments;

    if (!port->other)
        return;
    struct held_fault held = {.fault.status = status};
    va_start(arguments, format);
    vsnprintf(held.why, sizeof held.why, format, arguments);
    va_end(arguments);
    part(port, &held);
}

void ibid_port_pause(struct ibid_port *port)
{
    port->flags |= PAUSED;
}

void ibid_port_resume(struct ibid_port *port)
{
    if (port->other && (port->flags & PAUSED))
        ibid_task_post(&port->other->notice);
    port->flags &= ~(unsigned)PAUSED;
}

bool ibid_port_blocked(const struct ibid_port *port)
{
    return port->other && (port->other->flags & PAUSED);
}
