#include "cli/estimate/fetch.h"

#include "runtime/runtime.h"

/* Enough for a long poll. */
enum { TIMEOUT_SECONDS = 120 };

struct fetching {
    struct ibid_port port;
    struct ibid_buffer *reply;
    struct ibid_error *error;
    bool closed;
    bool whole;
};

static struct fetching *fetching_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct fetching, port);
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct ibid_buffer *reply = fetching_of(port)->reply;
    const unsigned status = head->status;
    struct ibid_span location;

    if (status / 100 == 3 && ibid_headers_find(head->headers, "Location", &location))
        ibid_port_abort(port, IBID_CANCELLED, "the origin answered %u, and points to %.*s", status,
                        IBID_SPAN_ARGS(location));
    else if (status / 100 != 2 && status != 304)
        ibid_port_abort(port, IBID_CANCELLED, "the origin answered %u%s", status,
                        status == 401 || status == 403 ? "; -H can add credentials" : "");
    else if (ibid_headers_list(head->headers, "Content-Type", "text/event-stream"))
        ibid_port_abort(port, IBID_CANCELLED, "the reply is an event stream, which cannot be polled");
    text_begin(reply, head);
    ibid_buffer_add(reply, head->headers);
    text_end_head(reply);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct ibid_buffer *reply = fetching_of(port)->reply;

    if (reply->size + data.size > MAX_TEXT_SIZE)
        ibid_port_abort(port, IBID_CANCELLED, "the reply is larger than %d MiB", MAX_TEXT_SIZE >> 20);
    else
        ibid_buffer_add(reply, data);
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    (void)trailers;
    fetching_of(port)->whole = true;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct fetching *fetching = fetching_of(port);

    fetching->closed = true;
    if (fault)
        ibid_fail(fetching->error, "%s", fault->why);
}

static void on_timeout(void *port)
{
    ibid_port_abort(port, IBID_CANCELLED, "the reply had not ended after %d seconds", TIMEOUT_SECONDS);
}

static void send_request(struct ibid_port *port, const struct message *request)
{
    struct ibid_head head = request->head;
    struct ibid_buffer headers = {0};

    if (!head_is_signed(&head)) {
        text_add_headers(&headers, head.headers, "Accept-Encoding", NULL);
        ibid_headers_add(&headers, IBID_SPAN("Accept-Encoding"), IBID_SPAN("identity"));
        head.headers = ibid_buffer_span(&headers);
    }
    ibid_port_send(port, &head, request->body);
    ibid_buffer_free(&headers);
}

bool fetch(struct ibid_node *node, const struct message *request, const bool *stop, struct ibid_buffer *reply,
           struct ibid_error *error)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .closed = on_closed};
    struct fetching fetching = {.port.events = &events, .reply = reply, .error = error};
    struct ibid_loop *loop = ibid_node_loop(node);
    struct ibid_timer timeout;

    ibid_timer_init(&timeout, loop, on_timeout, &fetching.port);
    ibid_timer_start(&timeout, TIMEOUT_SECONDS * IBID_SECOND);
    ibid_node_ask(node, &fetching.port);
    send_request(&fetching.port, request);
    while (!fetching.closed) {
        if (*stop)
            ibid_port_abort(&fetching.port, IBID_CANCELLED, "interrupted");
        reactor_turn(loop);
    }
    ibid_timer_stop(&timeout);
    return fetching.whole;
}
