/* One client's connection, which carries one exchange at a time.
 *
 * Events only record what happened. `advance` then does whatever has become possible, and is the one place
 * where a session is freed. It never runs inside another port's send. */
#include "server.h"

#include "fields.h"
#include "forwarded.h"
#include "login.h"
#include "max_forwards.h"
#include "reply.h"

#include <stdlib.h>

/* How long a client that has its last reply, and has gone quiet, gets to close first. */
#define LINGER (2 * IBID_SECOND)

/* How long a draining server waits for a new client's first request. A client tries again if a connection
 * that it was reusing closes, but not if a fresh one does. */
#define FIRST_REQUEST_GRACE (2 * IBID_SECOND)

enum input {
    AWAITING_HEAD,
    READING_BODY,
    HOLDING, /* the request is read, and what follows must wait for its reply */
    TUNNELLING,
    CLOSING, /* read and thrown away, since closing on unread bytes resets, and can destroy the reply */
};

struct session {
    struct ibid_http_server *server;
    struct ibid_list link;
    struct parser *parser;
    struct writer writer;
    struct ibid_port port;
    struct ibid_timer timer;
    struct ibid_task task;

    char *client;  /* its IP address, if requests are to carry that */
    char *login;   /* its token, once it has begun a login that binds a connection */
    char *backlog; /* holds `unread` */
    struct ibid_span unread;
    uint64_t grace_ends; /* 0 once a request has begun */
    uint64_t closing_since;
    enum input input;
    unsigned status; /* of the reply, once it has begun */
    struct exchange_flags flags;
    bool was_refused; /* as it was accepted */
    bool joined;
    bool client_ended;
    bool ended_during_reply;
};

static struct session *session_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct session, port);
}

static bool is_replying(const struct session *session)
{
    return session->status && !session->writer.finished;
}

static bool is_idle(const struct session *session)
{
    return session->input == AWAITING_HEAD && !parser_in_head(session->parser);
}

static bool expects_request(const struct session *session)
{
    return session->input == AWAITING_HEAD &&
           (parser_in_head(session->parser) || ibid_loop_now(session->server->loop) < session->grace_ends);
}

static void hang_up(struct session *session, const char *why)
{
    ibid_port_abort(&session->port, IBID_CANCELLED, "%s", why);
    writer_close(&session->writer);
    session->input = CLOSING;
}

static void begin_closing(struct session *session)
{
    if (session->input == CLOSING)
        return;
    session->input = CLOSING;
    session->closing_since = ibid_loop_now(session->server->loop);
    ibid_socket_end(session->writer.socket);
}

/* Tells the client of a fault, in words if no reply has begun, and otherwise by leaving that unfinished. */
static void report(struct session *session, const struct ibid_fault *fault)
{
    if (parser_in_body(session->parser) || is_replying(session))
        session->flags.keep_alive = false;
    if (!session->status)
        reply_write_fault(&session->writer, fault, ibid_loop_date(session->server->loop), &session->flags);
    else if (is_replying(session) && session->writer.framing == FRAMING_UNTIL_CLOSE)
        hang_up(session, fault->why);
}

static void refuse(struct session *session, const struct ibid_fault *fault)
{
    struct ibid_error named;

    ibid_fail(&named, "%s: %s", session->server->name, fault->why);
    ibid_port_abort(&session->port, IBID_CANCELLED, "%s", named.text);
    session->flags.keep_alive = false;
    report(session, &(struct ibid_fault){fault->status, named.text});
    begin_closing(session);
}

static bool name_client(struct session *session, struct part *part)
{
    struct ibid_buffer *headers = &session->server->rewritten;

    headers->size = 0;
    forwarded_write(headers, part->head.headers, session->client, session->server->tls != NULL);
    part->head.headers = ibid_buffer_span(headers);
    part->error = (struct ibid_fault){431, "the head leaves no room for X-Forwarded-For"};
    return part->head.target.size + headers->size <= IBID_MAX_HEAD_SIZE;
}

/* Adds the connection's token to a request, in `headers`, if it has or needs one. */
static void name_login(struct session *session, struct part *part, struct ibid_buffer *headers)
{
    if (!session->login && (part->kinds & FIELD_AUTHORIZATION) &&
        login_sign_in(part->head.headers, "Authorization") != LOGIN_NONE)
        session->login = login_new_token();
    if (!session->login)
        return;
    ibid_buffer_add(headers, part->head.headers);
    ibid_headers_add(headers, IBID_SPAN(LOGIN_HEADER), ibid_span_of(session->login));
    part->head.headers = ibid_buffer_span(headers);
}

static void pass_request_on(struct session *session, struct part *part)
{
    struct ibid_http_server *server = session->server;
    struct ibid_buffer with_login = {0}, with_count = {0};
    uint64_t forwards;
    const bool is_counted = max_forwards_left(&part->head, &forwards);

    name_login(session, part, &with_login);
    if (is_counted && forwards > 0) {
        max_forwards_write(&with_count, part->head.headers, forwards - 1);
        part->head.headers = ibid_buffer_span(&with_count);
    }
    if (is_counted && forwards == 0)
        max_forwards_answer(server->loop, &session->port);
    else
        server->ask(server->context, &session->port);
    ibid_port_send_head(&session->port, &part->head);
    ibid_buffer_free(&with_login);
    ibid_buffer_free(&with_count);
}

static void send_continue(struct session *session)
{
    session->flags.expects_continue = false;
    writer_put(&session->writer, IBID_SPAN("HTTP/1.1 100 Continue\r\n\r\n"));
}

static void begin_request(struct session *session, struct part *part)
{
    struct ibid_http_server *server = session->server;

    if (!request_accept(part, &server->scratch, &session->flags) ||
        (session->client && !name_client(session, part))) {
        refuse(session, &part->error);
        return;
    }
    if (!server->listener)
        session->flags.keep_alive = false;
    if (session->flags.expects_continue && !session->flags.forwards_expect)
        send_continue(session);
    session->grace_ends = 0;
    session->input = READING_BODY;
    session->joined = true;
    pass_request_on(session, part);
}

static bool is_relaying(const struct session *session)
{
    return session->input == READING_BODY || session->input == TUNNELLING;
}

/* Returns what must wait. */
static struct ibid_span consume(struct session *session, struct ibid_span bytes)
{
    struct part part;

    while (is_relaying(session) || (session->input == AWAITING_HEAD && !writer_full(&session->writer))) {
        switch (parser_next(session->parser, &bytes, &part)) {
        case PART_NONE:
            return bytes;
        case PART_HEAD:
            begin_request(session, &part);
            break;
        case PART_DATA:
            ibid_port_send_data(&session->port, part.data);
            break;
        case PART_END:
            session->input = HOLDING;
            if (!session->flags.upgrading)
                ibid_port_send_end(&session->port, part.data);
            break;
        case PART_ERROR:
            refuse(session, &part.error);
            break;
        }
    }
    return session->input == CLOSING ? IBID_SPAN("") : bytes;
}

static void consume_backlog(struct session *session)
{
    session->unread = consume(session, session->unread);
    if (session->unread.size == 0) {
        free(session->backlog);
        session->backlog = NULL;
    }
}

static void act_on_reply(struct session *session)
{
    if (session->flags.upgrading && session->input == HOLDING) {
        session->flags.upgrading = false;
        if (session->status == 101) {
            parser_begin_tunnel(session->parser);
            ibid_socket_accept_bare_close(session->writer.socket);
            session->input = TUNNELLING;
        } else {
            ibid_port_send_end(&session->port, IBID_SPAN(""));
        }
    } else if (session->input == READING_BODY && session->writer.finished &&
               reply_is_refusal(session->status)) {
        refuse(session, &(struct ibid_fault){IBID_CANCELLED, "the request was refused before it ended"});
    }
}

/* A client that ends after a whole request may still be listening. */
static void act_on_client_end(struct session *session)
{
    if (session->input == AWAITING_HEAD) {
        begin_closing(session);
    } else if (session->input == READING_BODY && !reply_is_refusal(session->status)) {
        refuse(session, &(struct ibid_fault){400, "the client stopped before the end of its request"});
    } else if (session->input == TUNNELLING) {
        session->input = HOLDING;
        ibid_port_send_end(&session->port, IBID_SPAN(""));
    }
    if (session->input == CLOSING && !writer_queued(&session->writer))
        writer_close(&session->writer);
}

/* A client that has closed looks like one that has half-closed until it is written to, and a stream may have
 * nothing more to write. One that half-closes does so straight after its request, before any reply. */
static uint64_t patience_with_quiet_stream(const struct session *session)
{
    const uint64_t timeout = session->server->settings.client_timeout;

    /* An origin's timeout bounds the wait for a head or a stated length, and a tunnel passes the end on. */
    if (!session->client_ended || !is_replying(session) || session->writer.framing == FRAMING_LENGTH ||
        session->status == 101)
        return 0;
    return session->ended_during_reply && LINGER < timeout ? LINGER : timeout;
}

/* How long the client may do nothing; 0 while the next move is not its own. */
static uint64_t current_timeout(const struct session *session)
{
    const struct ibid_http_server_settings *settings = &session->server->settings;

    if (writer_queued(&session->writer))
        return settings->client_timeout;
    switch (session->input) {
    case AWAITING_HEAD:
        if (!is_idle(session))
            return settings->client_timeout;
        return session->server->listener ? settings->idle_timeout : FIRST_REQUEST_GRACE;
    case READING_BODY:
        return ibid_port_blocked(&session->port) || is_replying(session) ? 0 : settings->client_timeout;
    case HOLDING:
        return patience_with_quiet_stream(session);
    case CLOSING:
        return LINGER;
    default:
        return 0;
    }
}

static void session_free(struct session *session)
{
    struct ibid_http_server *server = session->server;
    const bool was_refused = session->was_refused;

    ibid_timer_stop(&session->timer);
    ibid_task_cancel(&session->task);
    ibid_list_remove(&session->link);
    parser_free(session->parser);
    free(session->client);
    free(session->login);
    free(session->backlog);
    free(session);
    server_release(server, was_refused);
}

static void advance(void *context)
{
    struct session *session = context;

    if (session->status)
        act_on_reply(session);
    if (session->backlog)
        consume_backlog(session);
    if (session->flags.expects_continue && !session->status && ibid_port_open(&session->port) &&
        !ibid_port_blocked(&session->port))
        send_continue(session);
    if (is_idle(session) && !session->server->listener && !expects_request(session))
        begin_closing(session);
    if (session->client_ended)
        act_on_client_end(session);

    if (session->writer.socket) {
        const bool blocked = is_relaying(session) && ibid_port_blocked(&session->port);
        ibid_socket_pause(session->writer.socket, session->backlog || blocked);
        writer_watch(&session->writer, &session->timer, current_timeout(session));
    } else if (session->joined) {
        ibid_timer_stop(&session->timer);
    } else {
        session_free(session);
    }
}

static void on_timeout(void *context)
{
    struct session *session = context;

    if (writer_extend(&session->writer, &session->timer, session->server->settings.client_timeout))
        return;
    if (writer_queued(&session->writer) || is_idle(session) || session->input == CLOSING)
        hang_up(session, "the client stopped reading");
    else if (session->input == HOLDING)
        hang_up(session, "the client has gone");
    else
        refuse(session, &(struct ibid_fault){408, "the request stalled for longer than client_timeout"});
    advance(session);
}

static void on_received(void *context, struct ibid_span bytes)
{
    struct session *session = context;

    if (session->input == CLOSING) {
        const uint64_t lingered = ibid_loop_now(session->server->loop) - session->closing_since;
        if (lingered < session->server->settings.client_timeout)
            advance(session);
        return;
    }
    const struct ibid_span rest = consume(session, bytes);
    if (rest.size) {
        session->backlog = ibid_copy(rest);
        session->unread = ibid_span(session->backlog, rest.size);
    }
    advance(session);
}

static void on_ended(void *context)
{
    struct session *session = context;

    session->client_ended = true;
    session->ended_during_reply = is_replying(session);
    advance(session);
}

static void on_failed(void *context, const char *why)
{
    hang_up(context, why);
    advance(context);
}

static void on_drained(void *context)
{
    struct session *session = context;

    ibid_port_resume(&session->port);
    advance(session);
}

/* The task runs after the socket's own, and so sees what the client did not take. */
static void after_writing(struct session *session)
{
    if (writer_full(&session->writer))
        ibid_port_pause(&session->port);
    ibid_task_post(&session->task);
}

static void reject_reply(struct session *session, const char *why)
{
    ibid_port_abort(&session->port, 502, "%s: %s", session->server->name, why);
}

static void on_reply_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct session *session = session_of(port);

    if (parser_in_body(session->parser))
        session->flags.keep_alive = false;
    if (!session->status && reply_write(&session->writer, head, &session->flags))
        session->status = head->status;
    else
        reject_reply(session, "the reply's head is malformed");
    after_writing(session);
}

static void on_reply_data(struct ibid_port *port, struct ibid_span data)
{
    struct session *session = session_of(port);

    if (!session->status || !writer_data(&session->writer, data))
        reject_reply(session, "the reply is longer than it said");
    after_writing(session);
}

static void on_reply_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct session *session = session_of(port);

    if (!session->status || !writer_end(&session->writer, trailers))
        reject_reply(session, "the reply is shorter than it said");
    after_writing(session);
}

static void on_resumed(struct ibid_port *port)
{
    advance(session_of(port));
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct session *session = session_of(port);

    session->joined = false;
    if (fault && session->input != CLOSING)
        report(session, fault);
    if (session->input == HOLDING && session->flags.keep_alive)
        session->input = AWAITING_HEAD;
    else
        begin_closing(session);
    session->status = 0;
    session->flags = (struct exchange_flags){0};
    /* The answerer gets its `closed` first, and so is free for a pipelined request. */
    ibid_task_post(&session->task);
}

void session_start(struct ibid_http_server *server, int fd, const char *remote,
                   const struct ibid_fault *refusal)
{
    static const struct ibid_socket_events socket_events = {
        .received = on_received, .ended = on_ended, .failed = on_failed, .drained = on_drained};
    static const struct ibid_port_events port_events = {
        .head = on_reply_head,
        .data = on_reply_data,
        .end = on_reply_end,
        .resumed = on_resumed,
        .closed = on_closed,
    };
    struct session *session = ibid_alloc(sizeof *session);

    session->server = server;
    session->was_refused = refusal != NULL;
    session->grace_ends = ibid_loop_now(server->loop) + FIRST_REQUEST_GRACE;
    session->parser = parser_new(PARSER_OF_REQUESTS, &server->scratch);
    session->writer.socket = ibid_socket_adopt(server->loop, fd, &socket_events, session);
    if (server->tls)
        ibid_socket_secure(session->writer.socket, server->tls, NULL, server->settings.client_timeout);
    if (server->settings.forwarded_for)
        session->client = forwarded_client(remote);
    session->port.events = &port_events;
    ibid_timer_init(&session->timer, server->loop, on_timeout, session);
    ibid_task_init(&session->task, server->loop, advance, session);
    ibid_list_append(&server->sessions, &session->link);
    if (refusal)
        refuse(session, refusal);
    advance(session);
}

void sessions_drain(struct ibid_list *sessions)
{
    IBID_LIST_EACH (session, sessions, struct session, link) {
        session->flags.keep_alive = false;
        ibid_task_post(&session->task);
    }
}

bool sessions_are_flushed(const struct ibid_list *sessions)
{
    IBID_LIST_EACH (session, sessions, struct session, link)
        if (expects_request(session) || ibid_port_open(&session->port) ||
            (session->writer.socket && ibid_socket_queued(session->writer.socket)))
            return false;
    return true;
}

void sessions_abort(struct ibid_list *sessions)
{
    IBID_LIST_EACH (session, sessions, struct session, link) {
        if (ibid_port_open(&session->port))
            refuse(session, &(struct ibid_fault){502, "this node stopped before the reply came"});
        hang_up(session, "ibid is stopping");
        ibid_task_post(&session->task);
    }
}
