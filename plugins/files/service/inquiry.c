#include "inquiry.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "../job/greeting.h"
#include "../reconcile/reconcile.h"
#include "answer.h"
#include "files.h"
#include "folder.h"
#include "reconcile_json.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum limit { MOST_WORKING = 4, MOST_UNDER_WAY = 256 };
enum { MAX_REQUEST_SIZE = MAX_MESSAGE_SIZE + 64 };
#define SHORT_WAIT (2 * IBID_SECOND)

/* A link delivers a small message whole or not at all, but streams one that has a trailer. That lets the
 * front of a batch outlive a cut. */
enum { LEAST_STREAMED = 8 << 10 };
#define STREAMING_TRAILER "E: 1\r\n"

static void free_if_unused(struct inquiry *inquiry)
{
    if (inquiry->joined || inquiry->held)
        return;
    ibid_list_remove(&inquiry->link);
    ibid_list_remove(&inquiry->in_admitted);
    ibid_list_remove(&inquiry->in_queue);
    ibid_timer_stop(&inquiry->patience);
    ibid_buffer_free(&inquiry->request);
    ibid_buffer_free(&inquiry->reply);
    free(inquiry->peer);
    free(inquiry);
}

static void send_reply(struct inquiry *inquiry)
{
    const bool is_worth_streaming =
        inquiry->peer && inquiry->reply.size > LEAST_STREAMED && inquiry->request.data[0] == VERB_FETCH;
    const struct ibid_head head = {
        .status = inquiry->status,
        .length = inquiry->reply.size,
        .headers = ibid_span_of(inquiry->peer ? "" : "Content-Type: application/json\r\n")};

    ibid_port_send_head(&inquiry->port, &head);
    ibid_port_send_data(&inquiry->port, ibid_buffer_span(&inquiry->reply));
    ibid_port_send_end(&inquiry->port, ibid_span_of(is_worth_streaming ? STREAMING_TRAILER : ""));
}

static void refuse(struct inquiry *inquiry, unsigned status, const char *code, const char *why)
{
    inquiry->status = status;
    if (inquiry->peer)
        ibid_buffer_printf(&inquiry->reply, "%s: %s: %s", ibid_node_name(inquiry->files->node), code, why);
    else
        json_error_write(code, why, &inquiry->reply);
    send_reply(inquiry);
}

void inquiry_conclude(struct inquiry *inquiry, unsigned status, const char *format, ...)
{
    struct ibid_error text;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    ibid_list_remove(&inquiry->in_queue);
    inquiry->status = status;
    ibid_buffer_add(&inquiry->reply, ibid_span_of(text.text));
    send_reply(inquiry);
    inquiry->held = false;
    free_if_unused(inquiry);
}

static void work(void *context)
{
    struct inquiry *inquiry = context;
    struct library *library = &inquiry->files->library;
    const struct ibid_span request = ibid_buffer_span(&inquiry->request);

    if (!inquiry->peer) {
        inquiry->status = reconcile_json_answer(library, request, &inquiry->reply);
        return;
    }
    if (request.data[0] == VERB_REMIND) {
        struct ibid_error error;
        inquiry->status = answer_reminder(library, ibid_span_after(request, 1), &error);
        ibid_buffer_add(&inquiry->reply, ibid_span_of(inquiry->status == 200 ? "" : error.text));
        return;
    }
    const bool valid = answer_call(library, &inquiry->account, request, &inquiry->reply);
    inquiry->status = valid ? 200 : 400;
    if (!valid)
        ibid_buffer_add(&inquiry->reply, IBID_SPAN("invalid-argument: the call is malformed"));
}

/* The clients of HTTP count as one. */
static bool have_one_caller(const struct inquiry *a, const struct inquiry *b)
{
    return a->peer && b->peer ? strcmp(a->peer, b->peer) == 0 : a->peer == b->peer;
}

/* A caller's share of a limit is three quarters of what the others leave. */
static bool share_has_room(const struct inquiry *inquiry, enum limit limit)
{
    size_t all = 0, own = 0;

    IBID_LIST_EACH (other, &inquiry->files->admitted, struct inquiry, in_admitted) {
        if (limit == MOST_UNDER_WAY || other->has_thread) {
            all++;
            own += have_one_caller(inquiry, other);
        }
    }
    return own < 3 * (limit - all);
}

static void start_work(struct files *files);

static void finish_work(void *context)
{
    struct inquiry *inquiry = context;
    struct files *files = inquiry->files;

    send_reply(inquiry);
    inquiry->held = inquiry->has_thread = false;
    if (files->stopped)
        inquiry->files = NULL;
    free_if_unused(inquiry);
    files->working--;
    start_work(files);
    files_free_if_unused(files);
}

static void start_work(struct files *files)
{
    IBID_LIST_EACH (inquiry, &files->queue, struct inquiry, in_queue) {
        if (files->working == MOST_WORKING)
            break;
        if (!share_has_room(inquiry, MOST_WORKING))
            continue;
        ibid_list_remove(&inquiry->in_queue);
        ibid_timer_stop(&inquiry->patience);
        inquiry->held = inquiry->has_thread = true;
        files->working++;
        ibid_loop_work(ibid_node_loop(files->node), work, finish_work, inquiry);
    }
}

static void refuse_as_exhausted(void *context)
{
    struct inquiry *inquiry = context;

    ibid_list_remove(&inquiry->in_queue);
    refuse(inquiry, STATUS_EXHAUSTED, "resource-exhausted", "too many calls are under way; try again soon");
}

static void enqueue(struct inquiry *inquiry)
{
    ibid_list_append(&inquiry->files->queue, &inquiry->in_queue);
    ibid_timer_start(&inquiry->patience, SHORT_WAIT);
    start_work(inquiry->files);
}

static void take_call(struct inquiry *inquiry, unsigned verb, struct cursor in)
{
    struct files *files = inquiry->files;
    struct acquaintance *acquaintance = acquaintance_find(files, inquiry->peer);

    inquiry->status = 200;
    if (verb == VERB_GREET && greeting_answer(files, inquiry->peer, in.rest, &inquiry->reply)) {
        send_reply(inquiry);
        return;
    }
    if (verb == VERB_ANEW) {
        acquaintance_has_forgotten(files, inquiry->peer);
        folders_hear_from(files, inquiry->peer, true);
        send_reply(inquiry);
        return;
    }
    if (verb == VERB_GREET || !acquaintance) {
        refuse(inquiry, STATUS_NOT_GREETED, "unauthenticated",
               "no account has been proved on this connection; try again");
        return;
    }
    inquiry->account = acquaintance->account;
    switch (verb) {
    case VERB_RESOLVE:
        acquaintance->follows |= get_number(&in) & 1;
        enqueue(inquiry);
        break;
    case VERB_RECONCILE:
    case VERB_FETCH:
    case VERB_REMIND:
        enqueue(inquiry);
        break;
    case VERB_OFFER:
        inquiry->rate = get_number(&in);
        inquiry->held = true;
        folders_take_offer(files, inquiry, in.rest);
        break;
    case VERB_WAVE:
        folders_hear_from(files, inquiry->peer, false);
        send_reply(inquiry);
        break;
    case VERB_WITHDRAW:
        folders_drop_offers(files, inquiry->peer, in.rest);
        send_reply(inquiry);
        break;
    default:
        refuse(inquiry, STATUS_UNKNOWN_CALL, "unimplemented", "this node does not know that call");
    }
}

static struct inquiry *inquiry_of(struct ibid_port *port)
{
    return IBID_OWNER(port, struct inquiry, port);
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct inquiry *inquiry = inquiry_of(port);

    if (!inquiry->peer && !ibid_span_is(head->target, "/rpc"))
        refuse(inquiry, 404, "not-found", "the only path here is /rpc");
    else if (!ibid_span_is(head->method, "POST"))
        refuse(inquiry, 405, "unimplemented", "use POST");
    else if (!share_has_room(inquiry, MOST_UNDER_WAY))
        refuse_as_exhausted(inquiry);
    else
        ibid_list_append(&inquiry->files->admitted, &inquiry->in_admitted);
}

static void on_data(struct ibid_port *port, struct ibid_span data)
{
    struct inquiry *inquiry = inquiry_of(port);

    if (inquiry->status)
        return;
    if (inquiry->request.size + data.size > (inquiry->peer ? MAX_REQUEST_SIZE : MAX_MESSAGE_SIZE))
        refuse(inquiry, STATUS_TOO_LARGE, "resource-exhausted", "a message is at most 1 MiB");
    else
        ibid_buffer_add(&inquiry->request, data);
}

static void on_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct inquiry *inquiry = inquiry_of(port);
    struct cursor in = {.rest = ibid_buffer_span(&inquiry->request)};
    uint8_t verb;

    (void)trailers;
    get_bytes(&in, &verb, 1);
    if (inquiry->status)
        return;
    if (inquiry->peer)
        take_call(inquiry, verb, in);
    else
        enqueue(inquiry);
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    inquiry_of(port)->joined = false;
    free_if_unused(inquiry_of(port));
}

void inquiry_begin(struct files *files, struct ibid_port *asker, const char *peer)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = on_data, .end = on_end, .closed = on_closed};
    struct inquiry *inquiry = ibid_alloc(sizeof *inquiry);

    *inquiry = (struct inquiry){.files = files,
                                .port.events = &events,
                                .joined = true,
                                .peer = peer ? ibid_copy(ibid_span_of(peer)) : NULL};
    ibid_timer_init(&inquiry->patience, ibid_node_loop(files->node), refuse_as_exhausted, inquiry);
    ibid_list_append(&files->inquiries, &inquiry->link);
    ibid_port_join(ibid_node_loop(files->node), asker, &inquiry->port);
}

void inquiries_abort(struct files *files)
{
    IBID_LIST_EACH (inquiry, &files->inquiries, struct inquiry, link) {
        ibid_list_remove(&inquiry->link);
        ibid_list_remove(&inquiry->in_admitted);
        ibid_list_remove(&inquiry->in_queue);
        ibid_timer_stop(&inquiry->patience);
        ibid_port_abort(&inquiry->port, 503, "%s is stopping", ibid_node_name(files->node));
        if (!inquiry->held)
            inquiry->files = NULL;
    }
}
