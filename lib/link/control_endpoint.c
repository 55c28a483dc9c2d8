#include "link/control_endpoint.h"

#include "link/session/session.h"

#include <stdlib.h>

struct enquiry {
    struct ibid_port port;
    struct peer *peer;
    desk_reply *done;
    void *context;
    unsigned status;
    struct ibid_buffer body;
};

void desk_answer(const struct ibid_list *desks, struct ibid_exchange *exchange,
                 const struct ibid_head *request, struct peer *peer)
{
    struct ibid_span query = request->target;
    struct ibid_span path;

    ibid_span_cut(&query, '?', &path);
    IBID_LIST_EACH (desk, desks, struct desk, in_router) {
        if (!peer || !peer->session || !ibid_span_is(path, desk->path))
            continue;
        struct ibid_buffer body = {0};
        const struct ibid_head reply = {.status = desk->answer(desk, peer, query, &body)};
        ibid_answer(exchange, &reply, ibid_buffer_span(&body));
        ibid_buffer_free(&body);
        return;
    }
    ibid_refuse(exchange, 404, "the host " DESK_HOST " is reserved for what nodes ask their neighbours");
}

static struct enquiry *enquiry_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct enquiry, port);
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    enquiry_of(port)->status = head->status;
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct ibid_buffer *body = &enquiry_of(port)->body;

    if (body->size + data.size > MAX_DESK_BODY)
        ibid_port_abort(port, IBID_CANCELLED, "the reply is larger than 1 MiB");
    else
        ibid_buffer_add(body, data);
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    (void)port;
    (void)trailers;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct enquiry *enquiry = enquiry_of(port);

    if (fault)
        ibid_log(IBID_DEBUG, "%s gave no answer: %s", enquiry->peer->name, fault->why);
    enquiry->done(enquiry->context, enquiry->peer, fault ? 0 : enquiry->status,
                  ibid_buffer_span(&enquiry->body));
    ibid_buffer_free(&enquiry->body);
    free(enquiry);
}

void desk_ask(struct peer *peer, const char *method, const char *target, desk_reply *done, void *context)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .closed = on_closed};
    static const struct hop_options usual = {.exact = true};
    /* No budget stops these, since essential pipelines need routes too. */
    static const struct hop_options rationed = {.exact = true, .essential = true};
    const struct ibid_head request = {.method = ibid_span_of(method),
                                      .target = ibid_span_of(target),
                                      .headers = IBID_SPAN("Host: " DESK_HOST "\r\n")};
    struct enquiry *enquiry = ibid_alloc(sizeof *enquiry);

    *enquiry = (struct enquiry){.port.events = &events, .peer = peer, .done = done, .context = context};
    asker_ask(peer->session, &enquiry->port, &peer->network->config->handlers, NULL,
              ration_stage(peer->session) == BUDGET_EXHAUSTED ? &rationed : &usual);
    ibid_port_send(&enquiry->port, &request, IBID_SPAN(""));
}
