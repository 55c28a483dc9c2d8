/* One connection to an origin. As in session.c, events record what happened, and `advance` follows up. */
#include "client.h"

#include "fields.h"
#include "reply.h"

#include <stdlib.h>

/* Shorter than common servers wait, so that they seldom close a connection just as we use it. */
#define IDLE_LIFETIME (1500 * IBID_MILLISECOND)

enum stage {
    UNASKED, /* in the pool, or joined and yet to get a request */
    AWAITING_HEAD,
    READING_SIZED_BODY,
    READING_STREAM,
    REPLIED,
};

struct call {
    struct ibid_http_client *client;
    struct ibid_list link;
    struct parser *parser;
    struct writer writer; /* copies a request for as long as it may be sent again */
    struct ibid_port port;
    struct ibid_timer timer;
    struct ibid_task task;

    enum stage stage;
    unsigned status;
    struct terms terms;
    struct ibid_buffer kept_host; /* the request's own Host, if that is what was sent */
    bool joined;
    bool dialling;
    bool may_have_run; /* some of the request may have reached the origin */
};

static const struct ibid_socket_events socket_events;

static struct call *call_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct call, port);
}

static void fail(struct call *call, unsigned status, const char *what, const char *why)
{
    ibid_port_abort(&call->port, status, "%s: %s%s", call->client->settings.name, what, why);
    writer_close(&call->writer);
}

static void dial(struct call *call)
{
    struct ibid_error error;

    call->dialling = true;
    call->writer.socket = client_dial(call->client, &socket_events, call, &error);
    if (!call->writer.socket)
        fail(call, 503, "", error.text);
}

/* How long the origin may do nothing; 0 while the next move is not its own. */
static uint64_t patience(const struct call *call)
{
    if (call->stage == UNASKED)
        return call->joined ? 0 : IDLE_LIFETIME;
    if (call->dialling || ibid_port_blocked(&call->port))
        return 0;
    const bool owes_reply = call->stage == AWAITING_HEAD || call->stage == READING_SIZED_BODY;
    const bool is_due = writer_queued(&call->writer) || (owes_reply && writer_looks_whole(&call->writer));
    return is_due ? call->client->settings.timeout : 0;
}

static void call_free(struct call *call)
{
    struct ibid_http_client *client = call->client;

    ibid_timer_stop(&call->timer);
    ibid_task_cancel(&call->task);
    ibid_list_remove(&call->link);
    parser_free(call->parser);
    ibid_buffer_free(&call->writer.copy);
    ibid_buffer_free(&call->kept_host);
    free(call);
    client_free_if_unused(client);
}

static void advance(void *context)
{
    struct call *call = context;

    /* A connection that cannot be used again stays only to send the last of its request. */
    if (!call->joined && call->stage != UNASKED && !writer_queued(&call->writer))
        writer_close(&call->writer);

    if (call->writer.socket) {
        ibid_socket_pause(call->writer.socket, ibid_port_blocked(&call->port));
        writer_watch(&call->writer, &call->timer, patience(call));
    } else if (call->joined) {
        ibid_timer_stop(&call->timer);
    } else {
        call_free(call);
    }
}

static void begin_reply(struct call *call, struct part *part)
{
    if (!reply_accept(part, &call->client->scratch, &call->terms)) {
        fail(call, 502, "bad reply: ", part->error.why);
        return;
    }
    if (part->kinds & FIELD_LOCATION)
        client_relocate(call->client, ibid_buffer_span(&call->kept_host), &part->head);
    if (part->head.headers.size > IBID_MAX_HEAD_SIZE) {
        fail(call, 502, "bad reply: ", "its head is too large");
        return;
    }
    /* The origin may never read the rest of a request that it has answered. */
    if (!writer_looks_whole(&call->writer) || writer_queued(&call->writer))
        call->terms.keep_alive = false;
    call->status = part->head.status;
    call->stage = part->head.length == IBID_UNKNOWN_LENGTH ? READING_STREAM : READING_SIZED_BODY;
    if (call->status == 101) {
        call->writer.framing = FRAMING_UNTIL_CLOSE;
        ibid_socket_accept_bare_close(call->writer.socket);
        if (call->writer.finished)
            ibid_socket_end(call->writer.socket);
    }
    ibid_port_send_head(&call->port, &part->head);
}

static void end_reply(struct call *call, struct ibid_span trailers)
{
    call->stage = REPLIED;
    ibid_port_send_end(&call->port, trailers);
    if (reply_is_refusal(call->status) && !writer_looks_whole(&call->writer))
        fail(call, 502, "refused the request before it ended", "");
}

static void consume(struct call *call, struct ibid_span bytes)
{
    struct part part;

    while (call->writer.socket && call->stage != REPLIED) {
        switch (parser_next(call->parser, &bytes, &part)) {
        case PART_NONE:
            return;
        case PART_HEAD:
            if (part.head.status >= 200 || part.head.status == 101)
                begin_reply(call, &part);
            break;
        case PART_DATA:
            ibid_port_send_data(&call->port, part.data);
            break;
        case PART_END:
            if (call->stage != AWAITING_HEAD)
                end_reply(call, part.data);
            break;
        case PART_ERROR:
            fail(call, 502, "bad reply: ", part.error.why);
            break;
        }
    }
    if (bytes.size)
        call->terms.keep_alive = false;
}

static void on_received(void *context, struct ibid_span bytes)
{
    struct call *call = context;

    call->writer.copying = false;
    if (call->stage == UNASKED)
        writer_close(&call->writer);
    else
        consume(call, bytes);
    advance(call);
}

static void send_again(struct call *call)
{
    writer_close(&call->writer);
    dial(call);
    call->writer.copying = false;
    writer_put(&call->writer, ibid_buffer_span(&call->writer.copy));
}

static void on_failed(void *context, const char *why)
{
    struct call *call = context;

    if (call->stage == UNASKED || (call->stage == REPLIED && writer_looks_whole(&call->writer)))
        writer_close(&call->writer);
    else if (call->writer.copying && ibid_port_open(&call->port))
        send_again(call);
    else if (!call->may_have_run)
        fail(call, 503, "", why);
    else
        fail(call, 502, call->stage == AWAITING_HEAD ? "no reply: " : "cut off: ", why);
    ibid_port_resume(&call->port);
    advance(call);
}

static void on_ended(void *context)
{
    struct call *call = context;

    if (call->stage == READING_STREAM && parser_reads_until_close(call->parser))
        end_reply(call, IBID_SPAN(""));
    if (call->status == 101)
        advance(call);
    else
        on_failed(call, "it closed the connection");
}

static void on_drained(void *context)
{
    struct call *call = context;

    ibid_port_resume(&call->port);
    advance(call);
}

static void on_connected(void *context)
{
    struct call *call = context;

    call->dialling = false;
    call->may_have_run = true;
    advance(call);
}

static void on_timeout(void *context)
{
    struct call *call = context;

    if (call->stage != UNASKED && writer_extend(&call->writer, &call->timer, call->client->settings.timeout))
        return;
    fail(call, 504,
         call->stage == AWAITING_HEAD ? "no reply: " : "cut off: ", "silent for longer than its timeout");
    advance(call);
}

static void after_writing(struct call *call)
{
    if (writer_full(&call->writer))
        ibid_port_pause(&call->port);
    ibid_task_post(&call->task);
}

static void on_request_head(struct ibid_port *port, const struct ibid_head *given)
{
    struct call *call = call_of(port);
    const struct ibid_http_client_settings *settings = &call->client->settings;
    const bool reused = call->writer.socket != NULL;
    struct ibid_head head = *given;
    struct ibid_span host;

    if (call->stage != UNASKED) {
        fail(call, 502, "the request has two heads", "");
        return;
    }
    client_retarget(call->client, &head);
    call->kept_host.size = 0;
    if (settings->keeps_host && ibid_headers_find(head.headers, "Host", &host))
        ibid_buffer_add(&call->kept_host, host);
    if (!reused)
        dial(call);
    call->stage = AWAITING_HEAD;
    call->may_have_run = reused;
    call->writer.copying = reused && ibid_method_is_idempotent(head.method);
    call->writer.copy.size = 0;
    if (!request_write(&call->writer, &head, settings->host, settings->keeps_host, &call->terms))
        fail(call, 400, "the request's head is malformed", "");
    parser_expect_no_body(call->parser, call->terms.is_head);
    after_writing(call);
}

static void on_request_data(struct ibid_port *port, struct ibid_span data)
{
    struct call *call = call_of(port);

    if (call->stage == UNASKED || !writer_data(&call->writer, data))
        fail(call, 502, "the request is longer than it said", "");
    after_writing(call);
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct call *call = call_of(port);

    if (call->stage == UNASKED || !writer_end(&call->writer, trailers))
        fail(call, 502, "the request is shorter than it said", "");
    after_writing(call);
}

static void on_resumed(struct ibid_port *port)
{
    advance(call_of(port));
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct call *call = call_of(port);

    call->joined = false;
    if (!fault && call->terms.keep_alive && call->writer.socket) {
        call->stage = UNASKED;
        call->status = 0;
        ibid_list_append(&call->client->idle, &call->link);
    } else if (fault || reply_is_refusal(call->status)) {
        writer_close(&call->writer);
    }
    advance(call);
}

static const struct ibid_socket_events socket_events = {
    .received = on_received,
    .ended = on_ended,
    .failed = on_failed,
    .drained = on_drained,
    .connected = on_connected,
};

static struct call *call_new(struct ibid_http_client *client)
{
    static const struct ibid_port_events port_events = {
        .head = on_request_head,
        .data = on_request_data,
        .end = on_request_end,
        .resumed = on_resumed,
        .closed = on_closed,
    };
    struct call *call = ibid_alloc(sizeof *call);

    call->client = client;
    call->parser = parser_new(PARSER_OF_REPLIES, &client->scratch);
    call->port.events = &port_events;
    ibid_timer_init(&call->timer, client->loop, on_timeout, call);
    ibid_task_init(&call->task, client->loop, advance, call);
    return call;
}

void ibid_http_client_ask(struct ibid_http_client *client, struct ibid_port *asker)
{
    struct call *call = IBID_LIST_LAST(&client->idle, struct call, link);

    if (!call)
        call = call_new(client);
    ibid_timer_stop(&call->timer);
    ibid_list_append(&client->busy, &call->link);
    call->joined = true;
    ibid_port_join(client->loop, asker, &call->port);
}

bool ibid_http_client_is_drained(const struct ibid_http_client *client)
{
    IBID_LIST_EACH (call, &client->busy, struct call, link)
        if (writer_queued(&call->writer))
            return false;
    return true;
}

void calls_abort(struct ibid_list *calls)
{
    IBID_LIST_EACH (call, calls, struct call, link) {
        fail(call, 502, "ibid is stopping", "");
        ibid_task_post(&call->task);
    }
}
