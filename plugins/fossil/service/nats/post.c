#include "service/nats/post.h"

#include "format/hash.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAILBOXES "_INBOX.ibid."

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

bool peer_id_of_mailbox(struct peer_id *id, struct ibid_span subject)
{
    if (!ibid_span_starts_with(subject, MAILBOXES))
        return false;

    struct ibid_span rest = ibid_span_after(subject, strlen(MAILBOXES));
    struct ibid_span token;
    return ibid_span_cut(&rest, '.', &token) && peer_id_read(id, token);
}

struct subject post_subject_of(const struct post *post, const struct peer_id *hub)
{
    return hub->text[0] ? subject_of("%s.%s", post->any_hub.text, hub->text) : post->any_hub;
}

void mailbox_open(struct mailbox *mailbox, struct post *post)
{
    mailbox->address = subject_of(MAILBOXES "%s.%" PRIu64, post->id.text, ++post->mailboxes_made);
    ibid_list_append(&post->mailboxes, &mailbox->link);
}

void mailbox_close(struct mailbox *mailbox)
{
    ibid_list_remove(&mailbox->link);
}

static bool on_connected(void *context, const char *url, size_t max_payload, struct ibid_error *error)
{
    struct post *post = context;

    if (max_payload < LEAST_PAYLOAD)
        return ibid_fail(error, "its max_payload must be at least %d", LEAST_PAYLOAD);
    post->max_payload = max_payload;
    IBID_LIST_EACH (mailbox, &post->mailboxes, struct mailbox, link)
        mailbox->connected(mailbox);
    if (post->events)
        post->events->connected(post->context, url);
    return true;
}

static void on_lost(void *context, const char *why)
{
    struct post *post = context;

    post->max_payload = 0;
    IBID_LIST_EACH (mailbox, &post->mailboxes, struct mailbox, link)
        mailbox->lost(mailbox, why);
}

static void on_received(void *context, const struct ibid_nats_message *message)
{
    struct post *post = context;

    if (message->reply.size >= SUBJECT_SIZE)
        return;
    IBID_LIST_EACH (mailbox, &post->mailboxes, struct mailbox, link)
        if (ibid_span_is(message->subject, mailbox->address.text)) {
            mailbox->received(mailbox, message);
            return;
        }
    if (!post->events)
        return;
    if (ibid_span_is(message->subject, post->notices.text))
        post->events->notified(post->context, message->body);
    else if (ibid_span_starts_with(message->subject, post->any_hub.text) && message->reply.size)
        post->events->requested(post->context, message);
}

static void choose_subjects(struct post *post, const char *prefix, const char *project_code)
{
    peer_id_read(&post->id, ibid_span(random_hash().hex, ID_DIGITS));
    post->any_hub = subject_of("%s.%s.sync", prefix, project_code);
    post->this_hub = post_subject_of(post, &post->id);
    post->notices = subject_of("%s.%s.commit", prefix, project_code);
    post->queue = subject_of("sync-%s", project_code);
    post->every_mailbox = subject_of(MAILBOXES "%s.*", post->id.text);

    const struct ibid_nats_interest of_command = {{{post->every_mailbox.text, NULL}}, .has_no_echo = true};
    const struct ibid_nats_interest of_hub = {
        {{post->every_mailbox.text, NULL},
         {post->any_hub.text, post->queue.text},
         {post->this_hub.text, NULL},
         {post->notices.text, NULL}},
        .has_no_echo = true,
    };
    post->interest = post->events ? of_hub : of_command;
}

struct post *post_open(struct ibid_loop *loop, const struct post_settings *settings, const char *project_code,
                       const struct post_events *events, void *context, struct ibid_error *error)
{
    static const struct ibid_nats_events heard = {
        .connected = on_connected, .received = on_received, .lost = on_lost};
    struct post *post = ibid_alloc(sizeof *post);

    *post = (struct post){.loop = loop, .timeout = settings->timeout, .events = events, .context = context};
    ibid_list_init(&post->mailboxes);
    choose_subjects(post, settings->broker.prefix, project_code);
    post->connection = ibid_nats_open(loop, &settings->broker, &post->interest, &heard, post, error);
    if (post->connection)
        return post;
    free(post);
    return NULL;
}

void post_close(struct post *post)
{
    ibid_nats_close(post->connection);
    free(post);
}

void post_send(struct post *post, const char *subject, const char *reply, struct ibid_span head,
               struct ibid_span body)
{
    const struct ibid_nats_message message = {ibid_span_of(subject), ibid_span_of(reply), body};

    ibid_nats_publish(post->connection, head, &message);
}
