#include "receiver.h"

#include "history.h"
#include "idempotency.h"
#include "outcome.h"

#include <ibid/text.h>
#include <stdlib.h>

#define HISTORY_FOLDER "ledger"
/* How long a write waits for the one that it follows to arrive. */
#define GAP_WAIT (30 * IBID_SECOND)
enum { MAX_HELD_BYTES = 64 << 20 };

struct receiver {
    struct ibid_node *node;
    struct history history;
    enum { UNREAD, READING, READ } progress;
    struct storage_job reading;
    bool has_later_records;
    bool stopping;
    struct ibid_list early; /* arrivals that came before the history was read */
    struct ibid_list shares;
    size_t held; /* bytes of bodies */
};

/* One peer's part of what is held. It lasts while that peer has arrivals here. */
struct share {
    struct ibid_list in_receiver;
    const char *peer;
    size_t arrivals, held;
};

/* The writes of one series that are here now. */
struct backlog {
    struct receiver *receiver;
    struct series_state *series;
    struct ibid_list arrivals;
    bool busy; /* with a write at the origin, or with saving the series */
    struct storage_job saving;
    struct ibid_timer gap;
};

struct arrival {
    struct receiver *receiver;
    struct ibid_exchange *exchange;
    struct share *share;
    struct tag tag;
    struct ibid_head *request;
    struct ibid_buffer body;
    bool has_run;
    unsigned status; /* the origin's, once it has come */

    struct ibid_list in_list;
    struct backlog *backlog; /* while it waits there, or its outcome is awaited */
};

static void advance(struct backlog *backlog);

static void stop_waiting(struct arrival *arrival)
{
    ibid_list_remove(&arrival->in_list);
    arrival->backlog = NULL;
}

static void refuse(struct arrival *arrival, const char *why)
{
    stop_waiting(arrival);
    ibid_refuse(arrival->exchange, 503, "%s: %s", ibid_node_name(arrival->receiver->node), why);
}

static void refuse_all(struct ibid_list *arrivals, const char *why)
{
    IBID_LIST_EACH (arrival, arrivals, struct arrival, in_list)
        refuse(arrival, why);
}

static void refuse_for_disk(struct receiver *receiver, struct ibid_list *arrivals, const char *why)
{
    struct storage *storage = &receiver->history.storage;

    if (!storage->has_refused)
        ibid_log(IBID_ERROR, "queued writes are refused, since this node cannot remember them: %s", why);
    storage->has_refused = true;
    ibid_fail(&storage->trouble, "%s", why);
    refuse_all(arrivals, "it cannot remember which queued writes it has run; its log says why");
}

static void free_backlog(struct backlog *backlog)
{
    backlog->series->backlog = NULL;
    ibid_timer_stop(&backlog->gap);
    free(backlog);
}

static void on_saved(struct storage_job *job)
{
    struct backlog *backlog = IBID_OWNER(job, struct backlog, saving);

    storage_job_clear(job);
    backlog->busy = false;
    backlog->series->saved = !job->failed;
    if (job->failed) {
        refuse_for_disk(backlog->receiver, &backlog->arrivals, job->error.text);
        free_backlog(backlog);
    } else {
        backlog->receiver->history.storage.has_refused = false;
        advance(backlog);
    }
}

static void conclude(struct arrival *arrival, unsigned status)
{
    struct backlog *backlog = arrival->backlog;

    arrival->backlog = NULL;
    backlog->busy = false;
    backlog->series->stalled = status_is_transient(status, arrival->tag.idempotent);
    if (backlog->series->stalled)
        refuse_all(&backlog->arrivals, "an earlier write has yet to be taken by the origin");
    else
        series_settle(backlog->series, arrival->tag.number, status);
    advance(backlog);
}

void arrival_reply(struct arrival *arrival, const struct ibid_head *reply)
{
    arrival->status = reply->status;
    ibid_pass_reply(arrival->exchange, reply);
    if (!ibid_client_waits(arrival->exchange))
        ibid_cancel(arrival->exchange, "the sender has gone");
    conclude(arrival, reply->status);
}

static struct series_state *series_of(const struct arrival *arrival)
{
    return history_series(&arrival->receiver->history, arrival->tag.series, arrival->share->peer);
}

/* A filter may refuse a write for good, and the origin may have had it and then failed. */
static bool counts_as_reply(const struct ibid_fault *fault)
{
    return status_leaves_fate_unknown(fault->status) ||
           (fault->status < IBID_CANCELLED && !status_is_transient(fault->status, false));
}

/* The sender takes an abort for an outage, so what counts against the write is told as a reply. If a reply
 * has begun, that must wait for the resend. */
static void pass_on_fault(struct arrival *arrival, const struct ibid_fault *fault)
{
    if (status_is_transient(arrival->status, arrival->tag.idempotent) && ibid_client_waits(arrival->exchange))
        series_of(arrival)->untold = (struct failure){arrival->tag.number, arrival->status};
    if (!arrival->status && counts_as_reply(fault))
        ibid_answer(arrival->exchange,
                    &(struct ibid_head){.status = fault->status,
                                        .headers = IBID_SPAN("Content-Type: text/plain\r\n")},
                    ibid_span_of(fault->why));
    else
        ibid_refuse(arrival->exchange, fault->status, "%s", fault->why);
}

/* For a write that got no reply. Any other fault comes before the origin is reached. */
static unsigned status_after(const struct ibid_fault *fault)
{
    if (counts_as_reply(fault))
        return fault->status;
    return fault->status == IBID_CANCELLED ? 502 : 503;
}

void arrival_failed(struct arrival *arrival, const struct ibid_fault *fault)
{
    pass_on_fault(arrival, fault);
    if (arrival->backlog)
        conclude(arrival, status_after(fault));
}

static void run(struct backlog *backlog, struct arrival *arrival)
{
    struct ibid_head request = *arrival->request;
    struct ibid_buffer headers = {0};

    ibid_buffer_add(&headers, request.headers);
    idempotency_key_add(&headers, arrival->tag.series, arrival->tag.number);
    request.headers = ibid_buffer_span(&headers);
    request.length = arrival->body.size;
    ibid_list_remove(&arrival->in_list);
    backlog->busy = arrival->has_run = true;
    ibid_pass_request(arrival->exchange, &request);
    ibid_pass_request_data(arrival->exchange, ibid_buffer_span(&arrival->body));
    ibid_pass_request_end(arrival->exchange, IBID_SPAN(""));
    ibid_buffer_free(&headers);
}

static void answer_from_history(struct arrival *arrival, unsigned status)
{
    struct ibid_head reply = {.status = status};

    if (status_leaves_fate_unknown(status) && !arrival->tag.idempotent)
        reply = (struct ibid_head){.status = 409, .headers = IBID_SPAN(UNKNOWN_FATE_LINE)};
    stop_waiting(arrival);
    ibid_answer(arrival->exchange, &reply, IBID_SPAN(""));
}

/* Answers the arrivals that have been run before, and returns the earliest of the rest. */
static struct arrival *choose_next(struct backlog *backlog)
{
    struct arrival *earliest = NULL;

    IBID_LIST_EACH (arrival, &backlog->arrivals, struct arrival, in_list) {
        const uint64_t number = arrival->tag.number;
        if (number <= backlog->series->settled)
            answer_from_history(arrival, series_status(backlog->series, number));
        else if (backlog->receiver->stopping)
            refuse(arrival, "this node is stopping");
        else if (!earliest || number < earliest->tag.number ||
                 (number == earliest->tag.number && !arrival->tag.follows))
            earliest = arrival;
    }
    return earliest;
}

static bool is_due(const struct backlog *backlog, const struct arrival *arrival)
{
    return !arrival->tag.follows || arrival->tag.number == backlog->series->settled + 1;
}

/* Nothing runs while the series is unsaved, and a write is saved as begun before it runs, so a crash leaves
 * it of unknown fate. One save serves for both when the next write is already here. May free the backlog. */
static void advance(struct backlog *backlog)
{
    if (backlog->busy)
        return;
    struct arrival *next = choose_next(backlog);
    const uint64_t begins = next && is_due(backlog, next) && !next->tag.idempotent ? next->tag.number : 0;
    if (!backlog->series->saved || backlog->series->begun != begins) {
        backlog->series->begun = begins;
        backlog->busy = true;
        backlog->saving = (struct storage_job){.done = on_saved};
        history_save(&backlog->receiver->history, backlog->series, &backlog->saving);
    } else if (!next) {
        free_backlog(backlog);
    } else if (is_due(backlog, next)) {
        ibid_timer_stop(&backlog->gap);
        run(backlog, next);
    } else if (!ibid_timer_running(&backlog->gap)) {
        ibid_timer_start(&backlog->gap, GAP_WAIT);
    }
}

static void on_gap_too_long(void *context)
{
    struct backlog *backlog = context;

    refuse_all(&backlog->arrivals, "an earlier write has not arrived");
    advance(backlog);
}

static struct backlog *backlog_of(struct receiver *receiver, struct series_state *series)
{
    if (!series->backlog) {
        series->backlog = ibid_alloc(sizeof *series->backlog);
        *series->backlog = (struct backlog){.receiver = receiver, .series = series};
        ibid_list_init(&series->backlog->arrivals);
        ibid_timer_init(&series->backlog->gap, ibid_node_loop(receiver->node), on_gap_too_long,
                        series->backlog);
    }
    return series->backlog;
}

static void join_backlog(struct arrival *arrival)
{
    const struct tag tag = arrival->tag;
    struct series_state *series = series_of(arrival);

    if (series->untold.number == tag.number && tag.number > series->settled) {
        series->untold.number = 0;
        answer_from_history(arrival, series->untold.status);
        return;
    }
    if (series->stalled && tag.follows) {
        refuse(arrival, "an earlier write has yet to be taken by the origin");
        return;
    }
    series->stalled = false;
    arrival->backlog = backlog_of(arrival->receiver, series);
    /* What was sent before it and still waits for a gap to be filled has been given up by the sender. */
    IBID_LIST_EACH (other, &arrival->backlog->arrivals, struct arrival, in_list)
        if (!tag.follows && other->tag.number < tag.number)
            refuse(other, "a later write has taken its place");
    ibid_list_append(&arrival->backlog->arrivals, &arrival->in_list);
    advance(arrival->backlog);
}

/* Until the reading is done, the loop leaves the history alone. */
static bool restore(void *context, struct ibid_span key, struct ibid_span value)
{
    struct receiver *receiver = IBID_OWNER(context, struct receiver, reading);

    receiver->has_later_records |= !history_restore(&receiver->history, key, value);
    return true;
}

static void on_read(struct storage_job *job)
{
    struct receiver *receiver = IBID_OWNER(job, struct receiver, reading);

    receiver->progress = job->failed || receiver->has_later_records ? UNREAD : READ;
    if (receiver->progress == UNREAD)
        refuse_for_disk(receiver, &receiver->early,
                        job->failed ? job->error.text : "its records are " IBID_LATER_VERSION);
    IBID_LIST_EACH (arrival, &receiver->early, struct arrival, in_list)
        join_backlog(arrival);
}

static void read_history(struct receiver *receiver)
{
    struct storage *storage = &receiver->history.storage;
    struct ibid_error error;

    if (!storage->map && !storage_init(storage, receiver->node, HISTORY_FOLDER, &error)) {
        refuse_for_disk(receiver, &receiver->early, error.text);
        return;
    }
    receiver->progress = READING;
    receiver->reading = (struct storage_job){.visit = restore, .done = on_read};
    storage_submit(storage, &receiver->reading);
}

static struct share *share_of(struct receiver *receiver, const char *peer)
{
    IBID_LIST_EACH (share, &receiver->shares, struct share, in_receiver)
        if (strcmp(share->peer, peer) == 0)
            return share;
    struct share *share = ibid_alloc(sizeof *share);
    share->peer = peer;
    ibid_list_append(&receiver->shares, &share->in_receiver);
    return share;
}

/* One peer alone stops at three quarters of the limit, and the next at three quarters of the rest. */
static bool has_room(const struct arrival *arrival, size_t more)
{
    const size_t all = arrival->receiver->held + more;

    return all < MAX_HELD_BYTES && arrival->share->held + more < 3 * (MAX_HELD_BYTES - all);
}

struct arrival *arrival_new(struct receiver *receiver, struct ibid_exchange *exchange, struct tag tag,
                            const struct ibid_head *request)
{
    struct arrival *arrival = ibid_alloc(sizeof *arrival);

    *arrival = (struct arrival){.receiver = receiver,
                                .exchange = exchange,
                                .share = share_of(receiver, exchange->from),
                                .tag = tag,
                                .request = ibid_head_copy(request)};
    arrival->share->arrivals++;
    return arrival;
}

void arrival_data(struct arrival *arrival, struct ibid_span data)
{
    if (arrival->body.size + data.size > MAX_QUEUED_BODY) {
        ibid_refuse(arrival->exchange, 413, "a queued write may have a body of at most %d MiB",
                    MAX_QUEUED_BODY >> 20);
    } else if (!has_room(arrival, data.size)) {
        refuse(arrival, "too many queued writes are here at once");
    } else {
        ibid_buffer_add(&arrival->body, data);
        arrival->receiver->held += data.size;
        arrival->share->held += data.size;
    }
}

void arrival_end(struct arrival *arrival)
{
    struct receiver *receiver = arrival->receiver;

    if (receiver->progress == READ)
        join_backlog(arrival);
    else
        ibid_list_append(&receiver->early, &arrival->in_list);
    if (receiver->progress == UNREAD)
        read_history(receiver);
}

void arrival_cancelled(struct arrival *arrival, const struct ibid_fault *fault)
{
    struct backlog *backlog = arrival->backlog;

    if (!arrival->has_run) {
        stop_waiting(arrival);
        if (backlog)
            advance(backlog);
    } else if (!backlog) {
        ibid_cancel(arrival->exchange, fault->why);
    }
}

void arrival_finished(struct arrival *arrival)
{
    struct share *share = arrival->share;

    arrival->receiver->held -= arrival->body.size;
    share->held -= arrival->body.size;
    if (--share->arrivals == 0) {
        ibid_list_remove(&share->in_receiver);
        free(share);
    }
    ibid_buffer_free(&arrival->body);
    free(arrival->request);
    free(arrival);
}

struct receiver *receiver_new(struct ibid_node *node)
{
    struct receiver *receiver = ibid_alloc(sizeof *receiver);

    receiver->node = node;
    history_init(&receiver->history);
    ibid_list_init(&receiver->early);
    ibid_list_init(&receiver->shares);
    return receiver;
}

void receiver_drain(struct receiver *receiver)
{
    receiver->stopping = true;
}

void receiver_report(const struct receiver *receiver, struct ibid_report *report)
{
    storage_report(&receiver->history.storage, "other nodes' queued writes must wait", report);
}

void receiver_free(struct receiver *receiver)
{
    history_close(&receiver->history);
    free(receiver);
}
