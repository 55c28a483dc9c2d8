/* One exchange with an origin. As in session.c, events record what happened, and `advance` follows up. */
#include "client.h"

#include "fields.h"
#include "login.h"
#include "pool.h"
#include "reply.h"

#include <stdlib.h>

/* Many origins never send 100 Continue. This is how long curl waits for one. */
#define CONTINUE_WAIT IBID_SECOND

/* Stands for the token of a login that came without one, as through a node of release 0.1.0. Its connection
 * is kept only from one step to the next, so it is never shared once it is logged in. */
#define UNKNOWN_CLIENT "?"

enum { MOST_RESENDS = 3 };

enum stage {
    UNASKED,
    AWAITING_HEAD,
    READING_SIZED_BODY,
    READING_STREAM,
    REPLIED,
};

enum upload { UPLOAD_WANTED, UPLOAD_AWAITING_CONTINUE, UPLOAD_REFUSED };

struct call {
    struct ibid_http_client *client;
    struct ibid_list link;
    struct lease lease;
    struct parser *parser;
    struct writer writer; /* copies a request until it is sent, and for as long as it may be sent again */
    struct ibid_port port;
    struct ibid_timer timer;
    struct ibid_task task;

    enum stage stage;
    enum upload upload;
    unsigned status;
    struct exchange_flags flags;
    struct ibid_buffer addressing; /* the request's own Host and Origin headers */
    char *login;                   /* its token, or NULL */
    enum login_sign challenge;
    bool joined;
    bool is_idempotent;
    bool is_read; /* a GET or a HEAD */
    bool reused;  /* its connection */
    unsigned resends;
    bool may_have_run; /* some of the request may have reached the origin */
};

static struct call *call_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct call, port);
}

static void part_from_connection(struct call *call, enum lease_ending ending)
{
    lease_end(&call->lease, ending);
    call->writer.socket = NULL;
    call->writer.holding = false;
}

static void hang_up(struct call *call)
{
    part_from_connection(call, writer_must_reset(&call->writer) ? LEASE_RESET : LEASE_CLOSE);
}

static void fail(struct call *call, unsigned status, const char *what, const char *why)
{
    ibid_port_abort(&call->port, status, "%s: %s%s", call->client->settings.name, what, why);
    hang_up(call);
}

/* How long the origin may do nothing; 0 while the next move is not its own. */
static uint64_t current_timeout(const struct call *call)
{
    if (call->upload == UPLOAD_AWAITING_CONTINUE)
        return CONTINUE_WAIT;
    if (ibid_port_blocked(&call->port))
        return 0;
    const bool owes_reply = call->stage == AWAITING_HEAD || call->stage == READING_SIZED_BODY;
    const bool is_due = writer_queued(&call->writer) || call->upload == UPLOAD_REFUSED ||
                        (owes_reply && writer_looks_whole(&call->writer));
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
    ibid_buffer_free(&call->addressing);
    free(call->login);
    free(call);
    client_free_if_unused(client);
}

static void advance(void *context)
{
    struct call *call = context;

    /* A connection that cannot be used again stays only to send the last of its request. */
    if (!call->joined && !writer_queued(&call->writer))
        hang_up(call);

    if (call->writer.socket) {
        ibid_socket_pause(call->writer.socket, ibid_port_blocked(&call->port));
        writer_watch(&call->writer, &call->timer, current_timeout(call));
    } else if (call->joined) {
        ibid_timer_stop(&call->timer);
    } else {
        call_free(call);
    }
}

static void resume_if_wanted(struct call *call)
{
    if (call->upload == UPLOAD_WANTED && !writer_full(&call->writer))
        ibid_port_resume(&call->port);
}

static void want_upload(struct call *call)
{
    if (call->upload == UPLOAD_AWAITING_CONTINUE)
        call->upload = UPLOAD_WANTED;
    resume_if_wanted(call);
}

static void send_again(struct call *call, bool was_dropped)
{
    call->resends++;
    call->writer.socket = NULL;
    call->writer.holding = true;
    parser_restart(call->parser);
    lease_renew(&call->lease, was_dropped);
}

/* The origin knows nothing of Expect. No body has been written, so the copy is the head alone. */
static void send_again_without_expect(struct call *call)
{
    struct ibid_buffer head = call->writer.copy;
    struct ibid_span rest = ibid_buffer_span(&head);

    call->writer.copy = (struct ibid_buffer){0};
    for (struct ibid_span line; ibid_span_cut(&rest, '\n', &line);) {
        struct ibid_span name, value = line;
        ibid_span_cut(&value, ':', &name);
        if (field_kind_of(name) != FIELD_EXPECT)
            ibid_buffer_add(&call->writer.copy, ibid_span(line.data, line.size + 1));
    }
    ibid_buffer_free(&head);
    send_again(call, false);
    want_upload(call);
}

static void begin_reply(struct call *call, struct part *part)
{
    if (!reply_accept(part, &call->client->scratch, &call->flags)) {
        fail(call, 502, "bad reply: ", part->error.why);
        return;
    }
    if (part->kinds & FIELD_CHALLENGE)
        call->challenge = login_sign_in(part->head.headers, "WWW-Authenticate");
    client_rewrite_reply(call->client, ibid_buffer_span(&call->addressing), &part->head);
    if (part->head.headers.size > IBID_MAX_HEAD_SIZE) {
        fail(call, 502, "bad reply: ", "its head is too large");
        return;
    }
    /* The origin may never read the rest of a request that it has answered. */
    if (!writer_looks_whole(&call->writer) || writer_queued(&call->writer))
        call->flags.keep_alive = false;
    call->status = part->head.status;
    call->stage = part->head.length == IBID_UNKNOWN_LENGTH ? READING_STREAM : READING_SIZED_BODY;
    if (call->upload == UPLOAD_AWAITING_CONTINUE && reply_is_refusal(call->status))
        call->upload = UPLOAD_REFUSED;
    want_upload(call);
    if (call->status == 101) {
        call->writer.framing = FRAMING_UNTIL_CLOSE;
        if (call->writer.finished)
            ibid_socket_end(call->writer.socket);
    }
    ibid_port_send_head(&call->port, &part->head);
}

static void end_reply(struct call *call, struct ibid_span trailers)
{
    call->stage = REPLIED;
    if (parser_was_lenient(call->parser))
        call->flags.keep_alive = false;
    ibid_port_send_end(&call->port, trailers);
    if (reply_is_refusal(call->status) && !writer_looks_whole(&call->writer))
        fail(call, 502, "refused the request before it ended", "");
}

/* False if there is nothing more to take. */
static bool take_part(struct call *call, enum part_kind kind, struct part *part)
{
    switch (kind) {
    case PART_NONE:
        return false;
    case PART_HEAD:
        if (part->head.status == 417 && call->upload == UPLOAD_AWAITING_CONTINUE)
            send_again_without_expect(call);
        else if (part->head.status == 100)
            want_upload(call);
        else if (part->head.status >= 200 || part->head.status == 101)
            begin_reply(call, part);
        break;
    case PART_DATA:
        ibid_port_send_data(&call->port, part->data);
        break;
    case PART_END:
        if (call->stage != AWAITING_HEAD)
            end_reply(call, part->data);
        break;
    case PART_ERROR:
        fail(call, 502, "bad reply: ", part->error.why);
        break;
    }
    return call->writer.socket && call->stage != REPLIED;
}

static void on_received(void *context, struct ibid_span bytes)
{
    struct call *call = context;
    struct part part;

    call->writer.copying = false;
    for (bool more = call->stage != REPLIED; more;)
        more = take_part(call, parser_next(call->parser, &bytes, &part), &part);
    if (bytes.size)
        call->flags.keep_alive = false;
    advance(call);
}

static void on_failed(void *context, const char *why)
{
    struct call *call = context;
    const bool may_resend =
        call->writer.copying && ibid_port_open(&call->port) && call->resends < MOST_RESENDS;

    if (call->stage == REPLIED && writer_looks_whole(&call->writer))
        hang_up(call);
    else if (may_resend && (call->reused || lease_was_dropped_as_excess(&call->lease)))
        send_again(call, !call->reused);
    else
        fail(call, 502, call->stage == AWAITING_HEAD ? "no reply: " : "cut off: ", why);
    resume_if_wanted(call);
    advance(call);
}

static void on_ended(void *context)
{
    struct call *call = context;
    struct part part;

    for (bool more = call->stage != REPLIED; more;)
        more = take_part(call, parser_next_at_close(call->parser, &part), &part);
    if (call->status == 101 || !call->writer.socket)
        advance(call);
    else
        on_failed(call, "it closed the connection");
}

static void on_drained(void *context)
{
    resume_if_wanted(context);
    advance(context);
}

static void use_connection(struct call *call, struct ibid_socket *socket, bool reused)
{
    call->reused = reused;
    call->may_have_run = true;
    writer_attach(&call->writer, socket, reused ? call->is_idempotent : call->is_read);
}

static void on_granted(void *context, struct ibid_socket *socket, bool reused)
{
    use_connection(context, socket, reused);
    advance(context);
}

static void on_refused(void *context, const char *why)
{
    struct call *call = context;
    const char *advice = call->client->settings.pinning_advice;
    struct ibid_error error;

    ibid_fail(&error, "%s%s", why, advice && strstr(why, IBID_FINGERPRINT_IS) ? advice : "");
    fail(call, call->may_have_run ? 502 : 503, "", error.text);
    advance(call);
}

static void on_timeout(void *context)
{
    struct call *call = context;

    if (call->upload == UPLOAD_AWAITING_CONTINUE)
        want_upload(call);
    else if (writer_extend(&call->writer, &call->timer, call->client->settings.timeout))
        return;
    else
        fail(call, 504,
             call->stage == AWAITING_HEAD ? "no reply: " : "cut off: ", "silent for longer than its timeout");
    advance(call);
}

static void after_writing(struct call *call)
{
    if (writer_full(&call->writer) || call->upload != UPLOAD_WANTED)
        ibid_port_pause(&call->port);
    ibid_task_post(&call->task);
}

/* Keeps what the reply and the choice of a connection depend on. */
static void note_request(struct call *call, const struct ibid_head *head)
{
    struct ibid_span rest = head->headers;
    bool has_authorization = false;

    for (struct ibid_header header; ibid_headers_next(&rest, &header);) {
        if (ibid_span_is_nocase(header.name, "Host") || ibid_span_is_nocase(header.name, "Origin"))
            ibid_buffer_add(&call->addressing, header.line);
        else if (ibid_span_is_nocase(header.name, "Expect") && head->length)
            call->upload = UPLOAD_AWAITING_CONTINUE;
        else if (ibid_span_is(header.name, LOGIN_HEADER) && header.value.size && !call->login)
            call->login = ibid_copy(header.value);
        has_authorization |= ibid_span_is_nocase(header.name, "Authorization");
    }
    if (has_authorization && !call->login && login_sign_in(head->headers, "Authorization") != LOGIN_NONE)
        call->login = ibid_copy(IBID_SPAN(UNKNOWN_CLIENT));
    call->is_idempotent = ibid_method_is_idempotent(head->method);
    call->is_read = ibid_span_is(head->method, "GET") || ibid_span_is(head->method, "HEAD");
}

static void on_request_head(struct ibid_port *port, const struct ibid_head *given)
{
    struct call *call = call_of(port);
    const struct ibid_http_client_settings *settings = &call->client->settings;
    struct ibid_head head = *given;

    if (call->stage != UNASKED) {
        fail(call, 502, "the request has two heads", "");
        return;
    }
    call->stage = AWAITING_HEAD;
    call->writer.holding = true;
    note_request(call, &head);
    client_rewrite_request(call->client, &head);
    if (request_write(&call->writer, &head, settings->host, settings->keeps_host, &call->flags)) {
        struct ibid_socket *idle = lease_begin(&call->lease, ibid_span_of(call->login));
        if (idle)
            use_connection(call, idle, true);
    } else {
        fail(call, 400, "the request's head is malformed", "");
    }
    parser_expect_no_body(call->parser, call->flags.is_head);
    after_writing(call);
}

static void on_request_data(struct ibid_port *port, struct ibid_span data)
{
    struct call *call = call_of(port);

    want_upload(call);
    if (call->stage == UNASKED || !writer_data(&call->writer, data))
        fail(call, 502, "the request is longer than it said", "");
    after_writing(call);
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct call *call = call_of(port);

    want_upload(call);
    if (call->stage == UNASKED || !writer_end(&call->writer, trailers))
        fail(call, 502, "the request is shorter than it said", "");
    after_writing(call);
}

static void on_resumed(struct ibid_port *port)
{
    advance(call_of(port));
}

static enum lease_ending ending_after_reply(const struct call *call)
{
    if (!call->login)
        return call->challenge == LOGIN_NONE ? LEASE_KEEP : LEASE_CLOSE;
    if (call->status == 401 && call->challenge == LOGIN_UNDERWAY)
        return LEASE_KEEP_FOR_NEXT_STEP;
    return strcmp(call->login, UNKNOWN_CLIENT) == 0 ? LEASE_CLOSE : LEASE_KEEP;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct call *call = call_of(port);

    call->joined = false;
    if (!fault && call->flags.keep_alive && call->writer.socket)
        part_from_connection(call, ending_after_reply(call));
    else if (fault || reply_is_refusal(call->status))
        hang_up(call);
    advance(call);
}

void ibid_http_client_ask(struct ibid_http_client *client, struct ibid_port *asker)
{
    static const struct ibid_port_events port_events = {
        .head = on_request_head,
        .data = on_request_data,
        .end = on_request_end,
        .resumed = on_resumed,
        .closed = on_closed,
    };
    static const struct lease_events lease_events = {
        .socket = {.received = on_received, .ended = on_ended, .failed = on_failed, .drained = on_drained},
        .granted = on_granted,
        .refused = on_refused,
    };
    struct call *call = ibid_alloc(sizeof *call);

    call->client = client;
    call->lease = (struct lease){.client = client, .events = &lease_events, .context = call};
    call->parser = parser_new(PARSER_OF_REPLIES, &client->scratch);
    call->port.events = &port_events;
    call->joined = true;
    ibid_timer_init(&call->timer, client->loop, on_timeout, call);
    ibid_task_init(&call->task, client->loop, advance, call);
    ibid_list_append(&client->calls, &call->link);
    ibid_port_join(client->loop, asker, &call->port);
}

bool ibid_http_client_is_drained(const struct ibid_http_client *client)
{
    IBID_LIST_EACH (call, &client->calls, struct call, link)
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
