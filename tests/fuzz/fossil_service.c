/* All that the Fossil service reads before the engine does. The first letter of each piece says what it is:
 *
 *     l  a call over a link            r  a request over NATS, from an inbox
 *     h  headers, an empty line and    p  the same, from a client that takes no pieces
 *        the body of a POST            m  an inbox's number in a byte, and a message for it
 *     u  a redirect's Location         s  a request for this end to send to a hub
 *     t  time passes                   c  the connection to NATS is lost, or comes back */
#include "fuzz.h"

#include "service/incoming_request.h"
#include "service/nats/answerer.h"
#include "service/nats/caller.h"
#include "service/url.h"
#include "virtual_loop.h"

#include <stdlib.h>

__typeof__(ibid_nats_open) note_listener INSTEAD_OF(ibid_nats_open);
__typeof__(ibid_nats_publish) check_published INSTEAD_OF(ibid_nats_publish);
__typeof__(ibid_nats_close) close_nothing INSTEAD_OF(ibid_nats_close);
__typeof__(ibid_node_loop) the_loop INSTEAD_OF(ibid_node_loop);
__typeof__(ibid_node_name) the_name INSTEAD_OF(ibid_node_name);

#define FAR_INBOX "_INBOX.ibid.far.1"

static struct rig {
    struct instance instance;
    const struct ibid_nats_events *nats;
    struct endpoint *endpoint;
    struct answerer answerer;
    struct caller caller;
    bool is_calling;
    unsigned served;
} rig;

struct ibid_nats *note_listener(struct ibid_loop *on, const struct ibid_nats_settings *settings,
                                const struct ibid_nats_interest *interest,
                                const struct ibid_nats_events *events, void *context,
                                struct ibid_error *error)
{
    (void)on;
    (void)settings;
    (void)interest;
    (void)error;
    rig.nats = events;
    return context;
}

void check_published(struct ibid_nats *nats, struct ibid_span head, const struct ibid_nats_message *message)
{
    (void)nats;
    REQUIRE(message->subject.size && head.size + fuzz_copy(message->body).size <= LEAST_PAYLOAD);
}

void close_nothing(struct ibid_nats *nats)
{
    (void)nats;
}

struct ibid_loop *the_loop(const struct ibid_node *node)
{
    (void)node;
    return &loop;
}

const char *the_name(const struct ibid_node *node)
{
    (void)node;
    return "ship";
}

/* In place of instance.c. */
struct instance *instance_named(const struct instance *any, struct ibid_span name)
{
    (void)any;
    return !name.size || ibid_span_is(name, "station") ? &rig.instance : NULL;
}

static void read_request(void *context)
{
    const struct request *request = &((const struct submission *)context)->request;

    fuzz_copy(request->login);
    fuzz_copy(ibid_span_of(request->address));
}

static void echo_request(void *context)
{
    struct submission *submission = context;

    rig.served++;
    submission->done(submission,
                     submission->request.body.size ? fuzz_copy(submission->request.body) : IBID_SPAN("#\n"));
}

/* In place of dispatcher.c, since other targets have the engine. */
bool dispatcher_submit(struct dispatcher *dispatcher, struct submission *submission)
{
    (void)dispatcher;
    ibid_loop_work(&loop, read_request, echo_request, submission);
    return true;
}

static void incoming(const char *peer, struct ibid_span headers, struct ibid_span body)
{
    struct ibid_port *port = counting_client(&rig.served);

    incoming_request_begin(&rig.instance, port, peer);
    ibid_port_send(port, &(struct ibid_head){.method = IBID_SPAN("POST"), .headers = headers}, body);
}

static void request_over_http(struct ibid_span text)
{
    const char *gap = text.size ? memmem(text.data, text.size, "\r\n\r\n", 4) : NULL;

    if (gap)
        incoming(NULL, fuzz_copy(ibid_span_between(text.data, gap + 2)),
                 ibid_span_between(gap + 4, text.data + text.size));
}

static void redirect(struct ibid_span location)
{
    struct url base, url;
    struct ibid_error error;

    fuzz_insist(url_read(IBID_SPAN("http://hub/code/station?a=b/c"), &base, &error), &error);
    if (url_resolve(&base, location, &url, &error)) {
        REQUIRE(url.host[0] && !strpbrk(url.host, " \r\n/@") && !strpbrk(url.path, " \r\n"));
        rig.served++;
    }
    url_free(&url);
    url_free(&base);
}

static void deliver(const char *subject, const char *reply, struct ibid_span body)
{
    if (rig.endpoint->max_payload)
        rig.nats->received(rig.endpoint,
                           &(struct ibid_nats_message){ibid_span_of(subject), ibid_span_of(reply), body});
}

static void deliver_to_inbox(struct ibid_span bytes)
{
    char *subject = ibid_format("_INBOX.ibid.%s.%u", rig.endpoint->id.text, fuzz_byte(&bytes));

    deliver(subject, FAR_INBOX, bytes);
    free(subject);
}

static void on_requested(void *context, const struct ibid_nats_message *request)
{
    (void)context;
    answerer_take(&rig.answerer, request);
}

static void on_connected(void *context, const char *url)
{
    (void)context;
    (void)url;
}

static void on_answered(struct carrier *carrier, enum send_result result, struct ibid_span reply)
{
    (void)carrier;
    fuzz_copy(reply);
    rig.served += result == SEND_ANSWERED;
    rig.is_calling = false;
}

static void call_hub(struct ibid_span request)
{
    if (rig.is_calling || !request.size)
        return;
    rig.is_calling = true;
    rig.caller.carrier.send(&rig.caller.carrier, request);
}

static void toggle_connection(void)
{
    struct ibid_error error;

    if (rig.endpoint->max_payload)
        rig.nats->lost(rig.endpoint, "it was cut");
    else
        REQUIRE(rig.nats->connected(rig.endpoint, "nats://broker", LEAST_PAYLOAD, &error));
}

static void act(unsigned letter, struct ibid_span bytes)
{
    if (letter == 'l')
        incoming("shore", IBID_SPAN(""), bytes);
    else if (letter == 'h')
        request_over_http(bytes);
    else if (letter == 'u')
        redirect(bytes);
    else if (letter == 'r' || letter == 'p')
        deliver(rig.endpoint->any_hub.text, letter == 'r' ? FAR_INBOX : "_INBOX.other", bytes);
    else if (letter == 'm')
        deliver_to_inbox(bytes);
    else if (letter == 's')
        call_hub(bytes);
    else if (letter == 't')
        pass_time(fuzz_byte(&bytes) * IBID_SECOND);
    else if (letter == 'c')
        toggle_connection();
}

FUZZ_TARGET(fossil_service)
{
    static const struct endpoint_settings settings = {.broker.prefix = USUAL_PREFIX,
                                                      .timeout = 30 * IBID_SECOND};
    static const struct endpoint_events events = {.connected = on_connected, .requested = on_requested};
    struct ibid_error error;

    virtual_loop_open();
    rig = (struct rig){.instance.dispatcher = (struct dispatcher *)&rig};
    ibid_list_init(&rig.instance.incoming_requests);
    rig.endpoint = endpoint_open(&loop, &settings, "project", &events, NULL, &error);
    toggle_connection();
    answerer_init(&rig.answerer, rig.endpoint, rig.instance.dispatcher);
    caller_init(&rig.caller, &loop, rig.endpoint, &(struct peer_id){""});
    rig.caller.carrier.answer = on_answered;

    for (struct ibid_span piece; fuzz_piece(&input, &piece); loop_settle(&loop)) {
        const unsigned letter = fuzz_byte(&piece);
        act(letter, piece);
    }
    const bool accepted = rig.served && !rig.is_calling && ibid_list_empty(&rig.answerer.exchanges);
    caller_stop(&rig.caller, "the input has ended");
    answerer_close(&rig.answerer);
    REQUIRE(ibid_list_empty(&rig.endpoint->inboxes) && ibid_list_empty(&rig.instance.incoming_requests) &&
            !rig.instance.bytes_held);
    endpoint_close(rig.endpoint);
    virtual_loop_close();
    return accepted;
}
