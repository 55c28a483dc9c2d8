#include "rpc.h"

#include <stdlib.h>

/* Either end of one call. */
struct rpc {
    struct ibid_port port;
    char *peer;
    rpc_done *done;
    rpc_handler *handler;
    void *context;
    unsigned status;
    struct ibid_buffer body;
};

static struct rpc *rpc_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct rpc, port);
}

static struct rpc *rpc_new(const struct ibid_port_events *events, const char *peer, void *context)
{
    struct rpc *rpc = ibid_alloc(sizeof *rpc);

    *rpc = (struct rpc){.port.events = events, .peer = ibid_copy(ibid_span_of(peer)), .context = context};
    return rpc;
}

static void ignore(struct ibid_port *port, struct ibid_span bytes)
{
    (void)port, (void)bytes;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct rpc *rpc = rpc_of(port);

    if (rpc->done && fault)
        ibid_log(IBID_DEBUG, "%s gave no answer: %s", rpc->peer, fault->why);
    if (rpc->done)
        rpc->done(rpc->context, fault ? fault->status : rpc->status, ibid_buffer_span(&rpc->body));
    ibid_buffer_free(&rpc->body);
    free(rpc->peer);
    free(rpc);
}

static void on_reply(struct ibid_port *port, const struct ibid_head *reply)
{
    rpc_of(port)->status = reply->status;
}

static void on_reply_data(struct ibid_port *port, struct ibid_span data)
{
    struct ibid_buffer *body = &rpc_of(port)->body;

    if (body->size + data.size > MAX_REPLY_SIZE)
        ibid_port_abort(port, IBID_CANCELLED, "the reply is larger than 1 MiB");
    else
        ibid_buffer_add(body, data);
}

void rpc_ask(struct ibid_node *node, const char *peer, const char *method, const char *target, rpc_done *done,
             void *context)
{
    static const struct ibid_port_events events = {
        .head = on_reply, .data = on_reply_data, .end = ignore, .closed = on_closed};
    /* No budget stops these, since essential pipelines need routes too. */
    const struct ibid_call call = {
        .peer = peer, .service = MESH_SERVICE, .essential = true, .differences = true};
    const struct ibid_head request = {.method = ibid_span_of(method), .target = ibid_span_of(target)};
    struct rpc *rpc = rpc_new(&events, peer, context);

    rpc->done = done;
    ibid_peer_call(node, &rpc->port, &call);
    ibid_port_send(&rpc->port, &request, IBID_SPAN(""));
}

static void on_request(struct ibid_port *port, const struct ibid_head *request)
{
    struct rpc *rpc = rpc_of(port);
    const struct ibid_head reply = {.status = rpc->handler(rpc->context, rpc->peer, request, &rpc->body)};

    ibid_port_send(port, &reply, ibid_buffer_span(&rpc->body));
    ibid_buffer_free(&rpc->body);
}

void rpc_answer(struct ibid_node *node, struct ibid_port *asker, const char *peer, rpc_handler *handler,
                void *context)
{
    static const struct ibid_port_events events = {
        .head = on_request, .data = ignore, .end = ignore, .closed = on_closed};
    struct rpc *rpc = rpc_new(&events, peer, context);

    rpc->handler = handler;
    ibid_port_join(ibid_node_loop(node), asker, &rpc->port);
}
