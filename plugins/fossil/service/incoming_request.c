#include "service/incoming_request.h"

#include "format/limits.h"
#include "service/link_call.h"
#include "service/media.h"
#include "service/url.h"

#include <stdlib.h>
#include <sys/param.h>

/* For all of an instance's requests and replies together: one of the largest, and room for others. */
enum { MOST_HELD = MAX_MESSAGE_SIZE + (48 << 20) };

enum { PIECE_SIZE = 256 << 10 };

#define WELCOME                                                                                              \
    "This is a Fossil repository, served by ibid. It syncs, and has no web pages.\n"                         \
    "Give this URL to `fossil clone`, and then run `fossil ui` on your copy."

struct incoming_request {
    struct ibid_port port;
    struct submission submission;
    struct instance *instance; /* NULL once that has stopped */
    struct ibid_list link;
    struct ibid_buffer body; /* of the request, and then of a long reply */
    struct ibid_span unsent; /* of that reply */
    char *peer;
    char *address;
    char *login;
    bool is_debug;
    bool is_answered;
    bool is_joined;
    bool is_submitted;
};

static struct incoming_request *incoming_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct incoming_request, port);
}

static void drop_body(struct incoming_request *incoming)
{
    if (incoming->instance)
        incoming->instance->bytes_held -= incoming->body.size;
    ibid_buffer_free(&incoming->body);
}

static void free_if_unused(struct incoming_request *incoming)
{
    if (incoming->is_joined || incoming->is_submitted)
        return;
    drop_body(incoming);
    ibid_list_remove(&incoming->link);
    free(incoming->peer);
    free(incoming->address);
    free(incoming->login);
    free(incoming);
}

static const char *caller_of(const struct incoming_request *incoming)
{
    return incoming->peer ? incoming->peer : incoming->address;
}

/* No caller may hold more than one of the largest messages would. */
static bool may_hold(const struct incoming_request *incoming, size_t more)
{
    const size_t all = incoming->instance->bytes_held + more;
    size_t own = more;

    if (all <= MAX_MESSAGE_SIZE)
        return true;
    IBID_LIST_EACH (other, &incoming->instance->incoming_requests, struct incoming_request, link)
        if (other->body.size && strcmp(caller_of(other), caller_of(incoming)) == 0)
            own += other->body.size;
    return all <= MOST_HELD && own <= MAX_MESSAGE_SIZE;
}

static void send_more(struct ibid_port *port)
{
    struct incoming_request *incoming = incoming_of(port);

    while (incoming->unsent.size && !ibid_port_blocked(port)) {
        const struct ibid_span piece =
            ibid_span(incoming->unsent.data, MIN(incoming->unsent.size, PIECE_SIZE));
        incoming->unsent = ibid_span_after(incoming->unsent, piece.size);
        ibid_port_send_data(port, piece);
        if (!incoming->unsent.size) {
            ibid_port_send_end(port, IBID_SPAN(""));
            drop_body(incoming);
        }
    }
}

static bool is_sent_in_pieces(const struct incoming_request *incoming, struct ibid_span body)
{
    return incoming->instance && body.size > PIECE_SIZE;
}

/* A peer is spared the headers, since a message's framing shows in its first bytes. */
static void reply(struct incoming_request *incoming, unsigned status, const char *type, struct ibid_span body)
{
    struct ibid_buffer headers = {0};

    if (!incoming->peer)
        ibid_buffer_printf(&headers, "Content-Type: %s\r\nCache-Control: no-store\r\n", type);
    incoming->is_answered = true;
    drop_body(incoming);
    const struct ibid_head head = {
        .status = status, .headers = ibid_buffer_span(&headers), .length = body.size};
    if (is_sent_in_pieces(incoming, body)) {
        ibid_buffer_add(&incoming->body, body);
        incoming->instance->bytes_held += body.size;
        incoming->unsent = ibid_buffer_span(&incoming->body);
        ibid_port_send_head(&incoming->port, &head);
        send_more(&incoming->port);
    } else {
        ibid_port_send(&incoming->port, &head, body);
    }
    ibid_buffer_free(&headers);
}

static void reply_in_words(struct incoming_request *incoming, unsigned status, const char *words)
{
    char *text = status == 200 ? ibid_format("%s\n", words)
                               : ibid_format("%s: %s\n", ibid_node_name(incoming->instance->node), words);

    reply(incoming, status, "text/plain; charset=utf-8", ibid_span_of(text));
    free(text);
}

static void on_served(struct submission *submission, struct ibid_span body)
{
    struct incoming_request *incoming = IBID_OWNER(submission, struct incoming_request, submission);
    const char *plain = incoming->is_debug ? MEDIA_DEBUG : MEDIA_PLAIN;

    incoming->is_submitted = false;
    drop_body(incoming);
    if (is_sent_in_pieces(incoming, body) && !may_hold(incoming, body.size))
        reply_in_words(incoming, 503, "too many large replies are under way");
    else
        reply(incoming, 200, submission->framing == FRAMING_PLAIN ? plain : MEDIA_COMPRESSED, body);
    free_if_unused(incoming);
}

static bool admit_to(struct incoming_request *incoming, const struct instance *instance)
{
    if (!instance->dispatcher)
        reply_in_words(incoming, 503,
                       "the repository is still being cloned, or cannot be opened; see the node's status");
    return !incoming->is_answered;
}

static void submit(struct incoming_request *incoming, const struct instance *instance, struct ibid_span body)
{
    incoming->submission.request =
        (struct request){.body = body,
                         .login = ibid_span_of(incoming->login),
                         .proved_user = incoming->peer,
                         .address = caller_of(incoming),
                         .budget = incoming->peer ? LINK_REPLY_BUDGET : USUAL_REPLY_BUDGET};
    incoming->is_submitted = dispatcher_submit(instance->dispatcher, &incoming->submission);
    if (!incoming->is_submitted)
        reply_in_words(incoming, 503, "too many requests are waiting");
}

static void submit_call(struct incoming_request *incoming)
{
    struct ibid_span rest = ibid_buffer_span(&incoming->body), name;

    if (!rest.size || rest.data[0] != LINK_VERSION) {
        reply_in_words(incoming, 400, "the call is from another version of ibid");
        return;
    }
    rest = ibid_span_after(rest, 1);
    ibid_span_cut(&rest, '\0', &name);
    const struct instance *instance = instance_named(incoming->instance, name);
    if (!instance)
        reply_in_words(incoming, 404, name.size ? "no repository has that name" : "no repository is served");
    else if (admit_to(incoming, instance))
        submit(incoming, instance, rest);
}

/* Newer Fossils send the login card as a cookie, with + for each space. The caller frees it; it may be NULL.
 */
static char *login_in(struct ibid_span headers)
{
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        struct ibid_span cookie, name;
        while (ibid_span_is_nocase(header.name, "Cookie") && ibid_span_cut(&header.value, ';', &cookie)) {
            ibid_span_cut(&cookie, '=', &name);
            if (!ibid_span_is(ibid_span_trim(name), "x-f-l-c"))
                continue;
            char *spaced = ibid_copy(ibid_span_trim(cookie));
            for (char *plus = spaced; (plus = strchr(plus, '+'));)
                *plus = ' ';
            char *login = url_decode(ibid_span_of(spaced));
            free(spaced);
            return login;
        }
    }
    return NULL;
}

/* The server puts the client's address last, after any that the client claims. */
static char *address_in(struct ibid_span headers)
{
    struct ibid_span last = {0};

    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        for (struct ibid_span item;
             ibid_span_is_nocase(header.name, "X-Forwarded-For") && ibid_span_cut(&header.value, ',', &item);)
            last = item;
    return ibid_copy(ibid_span_trim(last));
}

static void read_http_head(struct incoming_request *incoming, const struct ibid_head *head)
{
    const struct ibid_span type = media_of(head);

    if (ibid_span_is(head->method, "GET") || ibid_span_is(head->method, "HEAD")) {
        reply_in_words(incoming, 200, WELCOME);
    } else if (!ibid_span_is(head->method, "POST") || !media_is_fossil(type)) {
        reply_in_words(incoming, 415, "a sync is a POST of " MEDIA_COMPRESSED);
    } else if (ibid_headers_find(head->headers, "Origin", &(struct ibid_span){0})) {
        /* A page that points its own name here (DNS rebinding) would have the rights of `nobody`. Host cannot
         * tell it from a proxy's client, but every POST of a browser has Origin, and none of Fossil's. */
        reply_in_words(incoming, 403, "a web page may not sync, and the request has an Origin");
    } else {
        incoming->login = login_in(head->headers);
        incoming->address = address_in(head->headers);
        incoming->is_debug = ibid_span_is_nocase(type, MEDIA_DEBUG);
        if (!ibid_span_is_nocase(type, MEDIA_COMPRESSED))
            incoming->submission.framing = FRAMING_PLAIN;
    }
}

static bool admit_size(struct incoming_request *incoming, uint64_t size)
{
    struct ibid_error why;

    if (size > MAX_MESSAGE_SIZE) {
        ibid_fail(&why, "a request is at most %d bytes", MAX_MESSAGE_SIZE);
        reply_in_words(incoming, 413, why.text);
    }
    return !incoming->is_answered;
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct incoming_request *incoming = incoming_of(port);

    if (head->length != IBID_UNKNOWN_LENGTH && !admit_size(incoming, head->length))
        return;
    if (!incoming->peer && admit_to(incoming, incoming->instance))
        read_http_head(incoming, head);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct incoming_request *incoming = incoming_of(port);

    if (incoming->is_answered || !admit_size(incoming, incoming->body.size + data.size))
        return;
    if (!may_hold(incoming, data.size)) {
        reply_in_words(incoming, 503, "too many large requests are under way");
        return;
    }
    incoming->instance->bytes_held += data.size;
    ibid_buffer_add(&incoming->body, data);
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct incoming_request *incoming = incoming_of(port);

    (void)trailers;
    if (incoming->is_answered)
        return;
    if (incoming->peer)
        submit_call(incoming);
    else
        submit(incoming, incoming->instance, ibid_buffer_span(&incoming->body));
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    incoming_of(port)->is_joined = false;
    free_if_unused(incoming_of(port));
}

void incoming_request_begin(struct instance *instance, struct ibid_port *asker, const char *peer)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .resumed = send_more, .closed = on_closed};
    struct incoming_request *incoming = ibid_alloc(sizeof *incoming);

    *incoming = (struct incoming_request){.port.events = &events,
                                          .submission = {.framing = FRAMING_SMALLEST, .done = on_served},
                                          .instance = instance,
                                          .peer = peer ? ibid_copy(ibid_span_of(peer)) : NULL,
                                          .is_joined = true};
    ibid_list_append(&instance->incoming_requests, &incoming->link);
    ibid_port_join(ibid_node_loop(instance->node), asker, &incoming->port);
}

void incoming_requests_abort(struct instance *instance)
{
    IBID_LIST_EACH (incoming, &instance->incoming_requests, struct incoming_request, link) {
        ibid_port_abort(&incoming->port, 502, "%s is stopping", ibid_node_name(instance->node));
        ibid_list_remove(&incoming->link);
        incoming->instance = NULL;
    }
}
