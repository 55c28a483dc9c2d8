#include "service/nats/endpoint.h"

#include "format/hash.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define INBOXES "_INBOX.ibid."

enum { ID_DIGITS = 16 };

IBID_PRINTF(1, 2) static struct subject subject_of(const char *format, ...)
{
    struct subject subject;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(subject.text, sizeof subject.text, format, arguments);
    va_end(arguments);
    return subject;
}

bool peer_id_read(struct peer_id *id, struct ibid_span text)
{
    if (text.size > MAX_PEER_ID || !ibid_nats_is_token(text))
        return false;
    snprintf(id->text, sizeof id->text, "%.*s", IBID_SPAN_ARGS(text));
    return true;
}

bool peer_id_of_inbox(struct peer_id *id, struct ibid_span subject)
{
    if (!ibid_span_starts_with(subject, INBOXES))
        return false;

    struct ibid_span rest = ibid_span_after(subject, strlen(INBOXES));
    struct ibid_span token;
    return ibid_span_cut(&rest, '.', &token) && peer_id_read(id, token);
}

struct subject endpoint_subject_of(const struct endpoint *endpoint, const struct peer_id *hub)
{
    return hub->text[0] ? subject_of("%s.%s", endpoint->any_hub.text, hub->text) : endpoint->any_hub;
}

void inbox_open(struct inbox *inbox, struct endpoint *endpoint)
{
    inbox->address = subject_of(INBOXES "%s.%" PRIu64, endpoint->id.text, ++endpoint->inboxes_made);
    ibid_list_append(&endpoint->inboxes, &inbox->link);
}

void inbox_close(struct inbox *inbox)
{
    ibid_list_remove(&inbox->link);
}

static bool on_connected(void *context, const char *url, size_t max_payload, struct ibid_error *error)
{
    struct endpoint *endpoint = context;

    if (max_payload < LEAST_PAYLOAD)
        return ibid_fail(error, "its max_payload must be at least %d", LEAST_PAYLOAD);
    endpoint->max_payload = max_payload;
    IBID_LIST_EACH (inbox, &endpoint->inboxes, struct inbox, link)
        inbox->connected(inbox);
    if (endpoint->events)
        endpoint->events->connected(endpoint->context, url);
    return true;
}

static void on_lost(void *context, const char *why)
{
    struct endpoint *endpoint = context;

    endpoint->max_payload = 0;
    IBID_LIST_EACH (inbox, &endpoint->inboxes, struct inbox, link)
        inbox->lost(inbox, why);
}

static void on_received(void *context, const struct ibid_nats_message *message)
{
    struct endpoint *endpoint = context;

    if (message->reply.size >= SUBJECT_SIZE)
        return;
    IBID_LIST_EACH (inbox, &endpoint->inboxes, struct inbox, link)
        if (ibid_span_is(message->subject, inbox->address.text)) {
            inbox->received(inbox, message);
            return;
        }
    if (!endpoint->events)
        return;
    if (ibid_span_is(message->subject, endpoint->notices.text))
        endpoint->events->notified(endpoint->context, message->body);
    else if (ibid_span_starts_with(message->subject, endpoint->any_hub.text) && message->reply.size)
        endpoint->events->requested(endpoint->context, message);
}

static void choose_subjects(struct endpoint *endpoint, const char *prefix, const char *project_code)
{
    peer_id_read(&endpoint->id, ibid_span(random_hash().hex, ID_DIGITS));
    endpoint->any_hub = subject_of("%s.%s.sync", prefix, project_code);
    endpoint->this_hub = endpoint_subject_of(endpoint, &endpoint->id);
    endpoint->notices = subject_of("%s.%s.commit", prefix, project_code);
    endpoint->queue = subject_of("sync-%s", project_code);
    endpoint->every_inbox = subject_of(INBOXES "%s.*", endpoint->id.text);

    const struct ibid_nats_interest of_command = {{{endpoint->every_inbox.text, NULL}}, .has_no_echo = true};
    const struct ibid_nats_interest of_hub = {
        {{endpoint->every_inbox.text, NULL},
         {endpoint->any_hub.text, endpoint->queue.text},
         {endpoint->this_hub.text, NULL},
         {endpoint->notices.text, NULL}},
        .has_no_echo = true,
    };
    endpoint->interest = endpoint->events ? of_hub : of_command;
}

struct endpoint *endpoint_open(struct ibid_loop *loop, const struct endpoint_settings *settings,
                               const char *project_code, const struct endpoint_events *events, void *context,
                               struct ibid_error *error)
{
    static const struct ibid_nats_events heard = {
        .connected = on_connected, .received = on_received, .lost = on_lost};
    struct endpoint *endpoint = ibid_alloc(sizeof *endpoint);

    *endpoint =
        (struct endpoint){.loop = loop, .timeout = settings->timeout, .events = events, .context = context};
    ibid_list_init(&endpoint->inboxes);
    choose_subjects(endpoint, settings->broker.prefix, project_code);
    endpoint->connection =
        ibid_nats_open(loop, &settings->broker, &endpoint->interest, &heard, endpoint, error);
    if (endpoint->connection)
        return endpoint;
    free(endpoint);
    return NULL;
}

void endpoint_close(struct endpoint *endpoint)
{
    ibid_nats_close(endpoint->connection);
    free(endpoint);
}

void endpoint_send(struct endpoint *endpoint, const char *subject, const char *reply, struct ibid_span head,
                   struct ibid_span body)
{
    const struct ibid_nats_message message = {ibid_span_of(subject), ibid_span_of(reply), body};

    ibid_nats_publish(endpoint->connection, head, &message);
}
