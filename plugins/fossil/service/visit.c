#include "service/visit.h"

#include "format/limits.h"
#include "service/link_call.h"
#include "service/media.h"
#include "service/url.h"

#include <stdlib.h>
#include <sys/param.h>

/* For all of a site's requests and replies together: one of the largest, and room for others beside it. */
enum { MOST_HELD = MAX_MESSAGE_SIZE + (48 << 20) };

enum { PIECE_SIZE = 256 << 10 };

#define WELCOME                                                                                              \
    "This is a Fossil repository, served by ibid. It syncs, and has no web pages.\n"                         \
    "Give this URL to `fossil clone`, and then run `fossil ui` on your copy."

struct visit {
    struct ibid_port port;
    struct ticket ticket;
    struct site *site; /* NULL once that has stopped */
    struct ibid_list link;
    struct ibid_buffer body; /* of the request, and then of a long reply */
    struct ibid_span unsent; /* of that reply */
    char *peer;
    char *address;
    char *login;
    bool is_debug;
    bool is_answered;
    bool is_joined;
    bool is_at_desk;
};

static struct visit *visit_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct visit, port);
}

static void drop_body(struct visit *visit)
{
    if (visit->site)
        visit->site->bytes_held -= visit->body.size;
    ibid_buffer_free(&visit->body);
}

static void free_if_unused(struct visit *visit)
{
    if (visit->is_joined || visit->is_at_desk)
        return;
    drop_body(visit);
    ibid_list_remove(&visit->link);
    free(visit->peer);
    free(visit->address);
    free(visit->login);
    free(visit);
}

static const char *caller_of(const struct visit *visit)
{
    return visit->peer ? visit->peer : visit->address;
}

/* No caller may hold more than one of the largest messages would. */
static bool may_hold(const struct visit *visit, size_t more)
{
    const size_t all = visit->site->bytes_held + more;
    size_t own = more;

    if (all <= MAX_MESSAGE_SIZE)
        return true;
    IBID_LIST_EACH (other, &visit->site->visits, struct visit, link)
        if (other->body.size && strcmp(caller_of(other), caller_of(visit)) == 0)
            own += other->body.size;
    return all <= MOST_HELD && own <= MAX_MESSAGE_SIZE;
}

static void send_more(struct ibid_port *port)
{
    struct visit *visit = visit_of(port);

    while (visit->unsent.size && !ibid_port_blocked(port)) {
        const struct ibid_span piece = ibid_span(visit->unsent.data, MIN(visit->unsent.size, PIECE_SIZE));
        visit->unsent = ibid_span_after(visit->unsent, piece.size);
        ibid_port_send_data(port, piece);
        if (!visit->unsent.size) {
            ibid_port_send_end(port, IBID_SPAN(""));
            drop_body(visit);
        }
    }
}

static bool is_sent_in_pieces(const struct visit *visit, struct ibid_span body)
{
    return visit->site && body.size > PIECE_SIZE;
}

/* A peer is spared the headers, since a message's framing shows in its first bytes. */
static void reply(struct visit *visit, unsigned status, const char *type, struct ibid_span body)
{
    struct ibid_buffer headers = {0};

    if (!visit->peer)
        ibid_buffer_printf(&headers, "Content-Type: %s\r\nCache-Control: no-store\r\n", type);
    visit->is_answered = true;
    drop_body(visit);
    const struct ibid_head head = {
        .status = status, .headers = ibid_buffer_span(&headers), .length = body.size};
    if (is_sent_in_pieces(visit, body)) {
        ibid_buffer_add(&visit->body, body);
        visit->site->bytes_held += body.size;
        visit->unsent = ibid_buffer_span(&visit->body);
        ibid_port_send_head(&visit->port, &head);
        send_more(&visit->port);
    } else {
        ibid_port_send(&visit->port, &head, body);
    }
    ibid_buffer_free(&headers);
}

static void reply_in_words(struct visit *visit, unsigned status, const char *words)
{
    char *text = status == 200 ? ibid_format("%s\n", words)
                               : ibid_format("%s: %s\n", ibid_node_name(visit->site->node), words);

    reply(visit, status, "text/plain; charset=utf-8", ibid_span_of(text));
    free(text);
}

static void on_served(struct ticket *ticket, struct ibid_span body)
{
    struct visit *visit = IBID_OWNER(ticket, struct visit, ticket);
    const char *plain = visit->is_debug ? MEDIA_DEBUG : MEDIA_PLAIN;

    visit->is_at_desk = false;
    drop_body(visit);
    if (is_sent_in_pieces(visit, body) && !may_hold(visit, body.size))
        reply_in_words(visit, 503, "too many large replies are under way");
    else
        reply(visit, 200, ticket->framing == FRAMING_PLAIN ? plain : MEDIA_SQUEEZED, body);
    free_if_unused(visit);
}

static bool admit_to(struct visit *visit, const struct site *site)
{
    if (!site->desk)
        reply_in_words(visit, 503,
                       "the repository is still being cloned, or cannot be opened; see the node's status");
    return !visit->is_answered;
}

static void submit(struct visit *visit, const struct site *site, struct ibid_span body)
{
    visit->ticket.request = (struct request){.body = body,
                                             .login = ibid_span_of(visit->login),
                                             .proved_user = visit->peer,
                                             .address = caller_of(visit),
                                             .budget = visit->peer ? LINK_REPLY_BUDGET : USUAL_REPLY_BUDGET};
    visit->is_at_desk = desk_submit(site->desk, &visit->ticket);
    if (!visit->is_at_desk)
        reply_in_words(visit, 503, "too many requests are waiting");
}

static void submit_call(struct visit *visit)
{
    struct ibid_span rest = ibid_buffer_span(&visit->body), name;

    if (!rest.size || rest.data[0] != LINK_VERSION) {
        reply_in_words(visit, 400, "the call is from another version of ibid");
        return;
    }
    rest = ibid_span_after(rest, 1);
    ibid_span_cut(&rest, '\0', &name);
    const struct site *site = site_named(visit->site, name);
    if (!site)
        reply_in_words(visit, 404, name.size ? "no repository has that name" : "no repository is served");
    else if (admit_to(visit, site))
        submit(visit, site, rest);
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

static void read_http_head(struct visit *visit, const struct ibid_head *head)
{
    const struct ibid_span type = media_of(head);

    if (ibid_span_is(head->method, "GET") || ibid_span_is(head->method, "HEAD")) {
        reply_in_words(visit, 200, WELCOME);
    } else if (!ibid_span_is(head->method, "POST") || !media_is_fossil(type)) {
        reply_in_words(visit, 415, "a sync is a POST of " MEDIA_SQUEEZED);
    } else {
        visit->login = login_in(head->headers);
        visit->address = address_in(head->headers);
        visit->is_debug = ibid_span_is_nocase(type, MEDIA_DEBUG);
        if (!ibid_span_is_nocase(type, MEDIA_SQUEEZED))
            visit->ticket.framing = FRAMING_PLAIN;
    }
}

static bool admit_size(struct visit *visit, uint64_t size)
{
    struct ibid_error why;

    if (size > MAX_MESSAGE_SIZE) {
        ibid_fail(&why, "a request is at most %d bytes", MAX_MESSAGE_SIZE);
        reply_in_words(visit, 413, why.text);
    }
    return !visit->is_answered;
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct visit *visit = visit_of(port);

    if (head->length != IBID_UNKNOWN_LENGTH && !admit_size(visit, head->length))
        return;
    if (!visit->peer && admit_to(visit, visit->site))
        read_http_head(visit, head);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct visit *visit = visit_of(port);

    if (visit->is_answered || !admit_size(visit, visit->body.size + data.size))
        return;
    if (!may_hold(visit, data.size)) {
        reply_in_words(visit, 503, "too many large requests are under way");
        return;
    }
    visit->site->bytes_held += data.size;
    ibid_buffer_add(&visit->body, data);
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct visit *visit = visit_of(port);

    (void)trailers;
    if (visit->is_answered)
        return;
    if (visit->peer)
        submit_call(visit);
    else
        submit(visit, visit->site, ibid_buffer_span(&visit->body));
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    visit_of(port)->is_joined = false;
    free_if_unused(visit_of(port));
}

void visit_begin(struct site *site, struct ibid_port *asker, const char *peer)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .resumed = send_more, .closed = on_closed};
    struct visit *visit = ibid_alloc(sizeof *visit);

    *visit = (struct visit){.port.events = &events,
                            .ticket = {.framing = FRAMING_SMALLEST, .done = on_served},
                            .site = site,
                            .peer = peer ? ibid_copy(ibid_span_of(peer)) : NULL,
                            .is_joined = true};
    ibid_list_append(&site->visits, &visit->link);
    ibid_port_join(ibid_node_loop(site->node), asker, &visit->port);
}

void visits_abort(struct site *site)
{
    IBID_LIST_EACH (visit, &site->visits, struct visit, link) {
        ibid_port_abort(&visit->port, 502, "%s is stopping", ibid_node_name(site->node));
        ibid_list_remove(&visit->link);
        visit->site = NULL;
    }
}
