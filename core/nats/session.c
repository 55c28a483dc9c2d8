#include "session.h"

#include "mailbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct subscription {
    char *subject; /* NULL if unused */
    char *queue;
    natsSubscription *handle;
};

struct session {
    /* The loop's. */
    const struct session_events *events;
    void *context;
    struct ibid_watch *watch;
    bool announced;

    /* The thread's, or unchanging. */
    struct plan *plan;
    struct subscription subscriptions[IBID_NATS_MAX_SUBSCRIPTIONS];
    int doorbell;

    atomic_uint holders; /* the loop, the thread, and each library callback that may yet come */
    atomic_bool complained;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct ibid_buffer inbox;
    struct ibid_buffer outbox;
    size_t max_payload; /* 0 until connected */
    bool is_over;
    struct ibid_error why;
};

static void destroy(struct session *session)
{
    for (size_t i = 0; i < IBID_NATS_MAX_SUBSCRIPTIONS; i++) {
        free(session->subscriptions[i].subject);
        free(session->subscriptions[i].queue);
    }
    plan_free(session->plan);
    close(session->doorbell);
    ibid_buffer_free(&session->inbox);
    ibid_buffer_free(&session->outbox);
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->lock);
    free(session);
    library_release();
}

static void release(void *context)
{
    struct session *session = context;

    if (--session->holders == 0)
        destroy(session);
}

/* The first cause stands. */
static void end(struct session *session, const char *why)
{
    pthread_mutex_lock(&session->lock);
    if (!session->is_over)
        ibid_fail(&session->why, "%s", why);
    session->is_over = true;
    pthread_cond_signal(&session->changed);
    pthread_mutex_unlock(&session->lock);
    eventfd_write(session->doorbell, 1);
}

/* On the library's threads. */

static void on_message(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                       void *context)
{
    struct session *session = context;
    const struct ibid_nats_message parts = {
        .subject = ibid_span_of(natsMsg_GetSubject(message)),
        .reply = ibid_span_of(natsMsg_GetReply(message)),
        .body = ibid_span(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)),
    };

    (void)connection, (void)subscription;
    pthread_mutex_lock(&session->lock);
    if (session->inbox.size == 0)
        eventfd_write(session->doorbell, 1);
    mailbox_add(&session->inbox, IBID_SPAN(""), &parts);
    pthread_mutex_unlock(&session->lock);
    natsMsg_Destroy(message);
}

static const char *last_words(natsConnection *connection)
{
    const char *words = NULL;
    const natsStatus status = natsConnection_GetLastError(connection, &words);

    if (status == NATS_STALE_CONNECTION)
        return "pings went unanswered";
    return words && *words ? words : "the connection was closed";
}

/* Such as a subject that the server forbids, which it would say again for every packet. */
static void on_trouble(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                       void *context)
{
    struct session *session = context;

    (void)subscription;
    if (!atomic_exchange(&session->complained, true))
        ibid_log(IBID_WARNING, "nats: %s",
                 status == NATS_NOT_PERMITTED ? last_words(connection) : natsStatus_GetText(status));
}

static void on_closed(natsConnection *connection, void *context)
{
    end(context, last_words(connection));
    release(context);
}

/* On the session's thread. */

/* A message may still be on its way to on_message after its subscription is destroyed. */
static bool hold_for(struct session *session, natsSubscription *subscription, struct ibid_error *error)
{
    session->holders++;
    if (library_succeeded(natsSubscription_SetOnCompleteCB(subscription, release, session), error))
        return true;
    session->holders--;
    return false;
}

static bool subscribe(struct session *session, natsConnection *connection, struct ibid_error *error)
{
    for (size_t i = 0; i < IBID_NATS_MAX_SUBSCRIPTIONS && session->subscriptions[i].subject; i++) {
        struct subscription *wanted = &session->subscriptions[i];
        const natsStatus status =
            wanted->queue
                ? natsConnection_QueueSubscribe(&wanted->handle, connection, wanted->subject, wanted->queue,
                                                on_message, session)
                : natsConnection_Subscribe(&wanted->handle, connection, wanted->subject, on_message, session);
        if (!library_succeeded(status, error) || !hold_for(session, wanted->handle, error))
            return false;
    }
    return true;
}

static natsStatus publish_one(natsConnection *connection, struct ibid_nats_message message)
{
    const char *subject = message.subject.data;
    const int size = (int)message.body.size;

    if (message.reply.size)
        return natsConnection_PublishRequest(connection, subject, message.reply.data, message.body.data,
                                             size);
    return natsConnection_Publish(connection, subject, message.body.data, size);
}

static bool publish(natsConnection *connection, struct ibid_span records, struct ibid_error *error)
{
    while (records.size) {
        const natsStatus status = publish_one(connection, mailbox_next(&records));
        if (status == NATS_CONNECTION_CLOSED)
            return ibid_fail(error, "%s", last_words(connection));
        if (!library_succeeded(status, error))
            return ibid_fail(error, "cannot send: %s", error->text);
    }
    return true;
}

static void publish_until_over(struct session *session, natsConnection *connection, struct ibid_error *error)
{
    for (bool carries_on = true; carries_on;) {
        pthread_mutex_lock(&session->lock);
        while (!session->is_over && session->outbox.size == 0)
            pthread_cond_wait(&session->changed, &session->lock);
        struct ibid_buffer records = mailbox_take_all(&session->outbox);
        const bool is_last = session->is_over;
        pthread_mutex_unlock(&session->lock);

        carries_on = publish(connection, ibid_buffer_span(&records), error) && !is_last;
        ibid_buffer_free(&records);
    }
}

static bool announce(struct session *session, int64_t max_payload, struct ibid_error *error)
{
    if (max_payload <= 0)
        return ibid_fail(error, "it states no max_payload");
    pthread_mutex_lock(&session->lock);
    session->max_payload = (size_t)max_payload;
    pthread_mutex_unlock(&session->lock);
    eventfd_write(session->doorbell, 1);
    return true;
}

static void *run(void *context)
{
    static const struct connect_events events = {.troubled = on_trouble, .closed = on_closed};
    struct session *session = context;
    struct ibid_error error = {""};

    session->holders++; /* for on_closed, which may come before the connection is returned */
    natsConnection *connection = plan_connect(session->plan, &events, session, &error);
    if (!connection) {
        session->holders--;
    } else if (subscribe(session, connection, &error) &&
               announce(session, natsConnection_GetMaxPayload(connection), &error)) {
        publish_until_over(session, connection, &error);
    }
    end(session, error.text);
    /* Closing first saves the bytes of unsubscribing. */
    natsConnection_Close(connection);
    for (size_t i = 0; i < IBID_NATS_MAX_SUBSCRIPTIONS; i++)
        natsSubscription_Destroy(session->subscriptions[i].handle);
    natsConnection_Destroy(connection);
    nats_ReleaseThreadMemory();
    release(session);
    return NULL;
}

/* On the loop. */

static void on_doorbell(void *context, unsigned ready)
{
    struct session *session = context;
    struct ibid_buffer records = {0};
    eventfd_t rings;

    (void)ready;
    pthread_mutex_lock(&session->lock);
    const size_t max_payload = session->announced ? 0 : session->max_payload;
    const bool is_over = session->is_over;
    /* News of connecting goes by itself, and leaves the bell ringing for the rest. */
    if (!max_payload) {
        eventfd_read(session->doorbell, &rings);
        records = mailbox_take_all(&session->inbox);
    }
    pthread_mutex_unlock(&session->lock);

    if (max_payload) {
        session->announced = true;
        session->events->connected(session->context, max_payload);
        return;
    }
    for (struct ibid_span rest = ibid_buffer_span(&records); rest.size;) {
        const struct ibid_nats_message message = mailbox_next(&rest);
        session->events->received(session->context, &message);
    }
    ibid_buffer_free(&records);
    if (is_over)
        session->events->ended(session->context, session->why.text);
}

/* Nobody waits for the thread, which may be stuck in the library. Returns an errno value. */
static int start_thread(struct session *session)
{
    pthread_t thread;
    const int failure = pthread_create(&thread, NULL, run, session);

    return failure ? failure : pthread_detach(thread);
}

struct session *session_open(struct ibid_loop *loop, struct plan *plan,
                             const struct ibid_nats_interest *interest, const struct session_events *events,
                             void *context, struct ibid_error *error)
{
    struct session *session = ibid_alloc(sizeof *session);

    library_hold();
    *session = (struct session){.events = events, .context = context, .plan = plan, .holders = 2};
    for (size_t i = 0; i < IBID_NATS_MAX_SUBSCRIPTIONS; i++) {
        session->subscriptions[i].subject = copy_or_null(interest->subscriptions[i].subject);
        session->subscriptions[i].queue = copy_or_null(interest->subscriptions[i].queue);
    }
    pthread_mutex_init(&session->lock, NULL);
    pthread_cond_init(&session->changed, NULL);
    session->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    const int failure = session->doorbell < 0 ? errno : start_thread(session);
    if (failure) {
        ibid_fail(error, "%s", strerror(failure));
        destroy(session);
        return NULL;
    }
    session->watch = ibid_watch_new(loop, session->doorbell, on_doorbell, session);
    ibid_watch_want(session->watch, IBID_READABLE);
    return session;
}

void session_send(struct session *session, struct ibid_span head, const struct ibid_nats_message *message)
{
    pthread_mutex_lock(&session->lock);
    mailbox_add(&session->outbox, head, message);
    pthread_cond_signal(&session->changed);
    pthread_mutex_unlock(&session->lock);
}

void session_close(struct session *session)
{
    if (!session)
        return;
    ibid_watch_free(session->watch);
    end(session, "");
    release(session);
}
