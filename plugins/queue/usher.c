#include "usher.h"

#include "idempotency.h"
#include "ledger.h"
#include "outcome.h"
#include "runtime/runtime.h"

#include <stdlib.h>

/* How long a write waits for the one that it follows to arrive. */
#define GAP_WAIT (30 * IBID_SECOND)
enum { MAX_HELD_BYTES = 64 << 20 };

struct usher {
    struct router *router;
    struct ledger ledger;
    enum { UNREAD, READING, READ } state;
    struct vault_job reading;
    bool met_stranger;
    struct ibid_list lobby; /* guests that came before the ledger was read */
    size_t held;
};

/* The writes of one series that are here now. */
struct line {
    struct usher *usher;
    struct account *account;
    struct ibid_list guests;
    bool busy; /* with a write at the origin, or with saving the account */
    struct vault_job saving;
    struct ibid_timer gap;
};

/* One arrival of one write. */
struct guest {
    struct usher *usher;
    struct relay relay; /* from the sender to the router again, and so the origin */
    struct peer *from;
    struct hop_options hop;
    struct ibid_head *request;
    struct ibid_buffer body;
    unsigned status; /* the origin's, once it has come */

    struct ibid_list in_line;
    struct line *line; /* while it waits there, or its outcome is awaited */
};

static void advance(struct line *line);

static struct guest *of_near(struct ibid_port *port)
{
    return IBID_OWNER(port, struct guest, relay.near);
}

static struct guest *of_far(struct ibid_port *port)
{
    return IBID_OWNER(port, struct guest, relay.far);
}

static void free_if_unused(struct guest *guest)
{
    if (relay_is_joined(&guest->relay))
        return;
    guest->usher->held -= guest->body.size;
    guest->from->queued_bytes -= guest->body.size;
    ibid_buffer_free(&guest->body);
    free(guest->request);
    free(guest);
}

static void leave_line(struct guest *guest)
{
    ibid_list_remove(&guest->in_line);
    guest->line = NULL;
}

static void turn_away(struct guest *guest, const char *why)
{
    leave_line(guest);
    ibid_port_abort(&guest->relay.near, 503, "%s: %s", router_config(guest->usher->router)->node, why);
}

static void turn_all_away(struct ibid_list *guests, const char *why)
{
    IBID_LIST_EACH (guest, guests, struct guest, in_line)
        turn_away(guest, why);
}

static void refuse_for_disk(struct usher *usher, struct ibid_list *guests, const char *why)
{
    struct store_trouble *trouble = &usher->ledger.vault.trouble;

    if (!trouble->has_refused)
        ibid_log(IBID_ERROR, "queued writes are refused, since this node cannot remember them: %s", why);
    trouble->has_refused = true;
    ibid_fail(&trouble->error, "%s", why);
    turn_all_away(guests, "it cannot remember which queued writes it has run; its log says why");
}

static void free_line(struct line *line)
{
    line->account->line = NULL;
    ibid_timer_stop(&line->gap);
    free(line);
}

static void on_saved(struct vault_job *job)
{
    struct line *line = IBID_OWNER(job, struct line, saving);

    vault_job_clear(job);
    line->busy = false;
    line->account->saved = !job->failed;
    if (job->failed) {
        refuse_for_disk(line->usher, &line->guests, job->error.text);
        free_line(line);
    } else {
        line->usher->ledger.vault.trouble.has_refused = false;
        advance(line);
    }
}

static void conclude(struct guest *guest, unsigned status)
{
    struct line *line = guest->line;

    guest->line = NULL;
    line->busy = false;
    line->account->stalled = status_is_transient(status, guest->hop.mark.idempotent);
    if (line->account->stalled)
        turn_all_away(&line->guests, "an earlier write has yet to be taken by the origin");
    else
        account_settle(line->account, guest->hop.mark.number, status);
    advance(line);
}

static void on_reply_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct guest *guest = of_far(port);

    guest->status = head->status;
    ibid_port_send_head(&guest->relay.near, head);
    if (!ibid_port_open(&guest->relay.near))
        ibid_port_abort(port, IBID_CANCELLED, "the sender has gone");
    conclude(guest, head->status);
}

static struct account *account_of(const struct guest *guest)
{
    return ledger_account(&guest->usher->ledger, guest->hop.mark.series, guest->from->name);
}

/* The sender takes an abort for an outage. So an origin that had the write and then failed is told as a
 * reply, which counts against the write. If a reply has begun, that must wait for the resend. */
static void pass_on_fault(struct guest *guest, const struct ibid_fault *fault)
{
    if (status_is_transient(guest->status, guest->hop.mark.idempotent) && ibid_port_open(&guest->relay.near))
        account_of(guest)->untold = (struct failure){guest->hop.mark.number, guest->status};
    if (!guest->status && status_leaves_fate_unknown(fault->status))
        ibid_port_send(&guest->relay.near,
                       &(struct ibid_head){.status = fault->status,
                                           .headers = IBID_SPAN("Content-Type: text/plain\r\n")},
                       ibid_span_of(fault->why));
    else
        ibid_port_abort(&guest->relay.near, fault->status, "%s", fault->why);
}

/* For a write that got no reply. Any other fault comes before the origin is reached. */
static unsigned status_after(const struct ibid_fault *fault)
{
    if (fault && status_leaves_fate_unknown(fault->status))
        return fault->status;
    return !fault || fault->status == IBID_CANCELLED ? 502 : 503;
}

static void on_far_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct guest *guest = of_far(port);

    if (fault)
        pass_on_fault(guest, fault);
    if (guest->line)
        conclude(guest, status_after(fault));
    guest->relay.far_joined = false;
    free_if_unused(guest);
}

static void run(struct guest *guest)
{
    struct hop_options unmarked = guest->hop;
    struct ibid_head request = *guest->request;
    struct ibid_buffer headers = {0};

    ibid_buffer_add(&headers, request.headers);
    idempotency_key_add(&headers, guest->hop.mark.series, guest->hop.mark.number);
    request.headers = ibid_buffer_span(&headers);
    unmarked.mark = (struct mark){0};
    unmarked.was_admitted = true;
    ibid_list_remove(&guest->in_line);
    guest->line->busy = guest->relay.far_joined = true;
    router_ask(guest->usher->router, &guest->relay.far, guest->from->name, &unmarked);
    ibid_port_send(&guest->relay.far, &request, ibid_buffer_span(&guest->body));
    ibid_buffer_free(&headers);
}

static void answer_from_memory(struct guest *guest, unsigned status)
{
    struct ibid_head reply = {.status = status};

    if (status_leaves_fate_unknown(status) && !guest->hop.mark.idempotent)
        reply = (struct ibid_head){.status = 409, .headers = IBID_SPAN(UNKNOWN_FATE_LINE)};
    leave_line(guest);
    ibid_port_send(&guest->relay.near, &reply, IBID_SPAN(""));
}

/* Answers the guests that have been run before, and returns the earliest of the rest. */
static struct guest *sift(struct line *line)
{
    struct guest *earliest = NULL;

    IBID_LIST_EACH (guest, &line->guests, struct guest, in_line) {
        const uint64_t number = guest->hop.mark.number;
        if (number <= line->account->settled)
            answer_from_memory(guest, account_status(line->account, number));
        else if (!earliest || number < earliest->hop.mark.number ||
                 (number == earliest->hop.mark.number && !guest->hop.mark.follows))
            earliest = guest;
    }
    return earliest;
}

static bool is_due(const struct guest *guest)
{
    return !guest->hop.mark.follows || guest->hop.mark.number == guest->line->account->settled + 1;
}

/* Nothing runs while the account is unsaved, and a write is saved as begun before it runs, so a crash leaves
 * it of unknown fate. One save serves for both when the next write is already here. May free the line. */
static void advance(struct line *line)
{
    if (line->busy)
        return;
    struct guest *next = sift(line);
    const uint64_t begins = next && is_due(next) && !next->hop.mark.idempotent ? next->hop.mark.number : 0;
    if (!line->account->saved || line->account->begun != begins) {
        line->account->begun = begins;
        line->busy = true;
        line->saving = (struct vault_job){.done = on_saved};
        ledger_save(&line->usher->ledger, line->account, &line->saving);
    } else if (!next) {
        free_line(line);
    } else if (is_due(next)) {
        ibid_timer_stop(&line->gap);
        run(next);
    } else if (!ibid_timer_running(&line->gap)) {
        ibid_timer_start(&line->gap, GAP_WAIT);
    }
}

static void on_gap_too_long(void *context)
{
    struct line *line = context;

    turn_all_away(&line->guests, "an earlier write has not arrived");
    advance(line);
}

static struct line *line_of(struct usher *usher, struct account *account)
{
    if (!account->line) {
        account->line = ibid_alloc(sizeof *account->line);
        *account->line = (struct line){.usher = usher, .account = account};
        ibid_list_init(&account->line->guests);
        ibid_timer_init(&account->line->gap, usher->router->loop, on_gap_too_long, account->line);
    }
    return account->line;
}

static void join_line(struct guest *guest)
{
    struct usher *usher = guest->usher;
    const struct mark mark = guest->hop.mark;
    struct account *account = account_of(guest);

    if (account->untold.number == mark.number && mark.number > account->settled) {
        account->untold.number = 0;
        answer_from_memory(guest, account->untold.status);
        return;
    }
    if (account->stalled && mark.follows) {
        turn_away(guest, "an earlier write has yet to be taken by the origin");
        return;
    }
    account->stalled = false;
    guest->line = line_of(usher, account);
    /* What was sent before it and still waits for a gap to be filled has been given up by the sender. */
    IBID_LIST_EACH (other, &guest->line->guests, struct guest, in_line)
        if (!mark.follows && other->hop.mark.number < mark.number)
            turn_away(other, "a later write has taken its place");
    ibid_list_append(&guest->line->guests, &guest->in_line);
    advance(guest->line);
}

/* Until the reading is done, the loop leaves the ledger alone. */
static bool restore(void *context, struct ibid_span key, struct ibid_span value)
{
    struct usher *usher = IBID_OWNER(context, struct usher, reading);

    usher->met_stranger |= !ledger_restore(&usher->ledger, key, value);
    return true;
}

static void on_read(struct vault_job *job)
{
    struct usher *usher = IBID_OWNER(job, struct usher, reading);

    usher->state = job->failed || usher->met_stranger ? UNREAD : READ;
    if (usher->state == UNREAD)
        refuse_for_disk(usher, &usher->lobby,
                        job->failed ? job->error.text : "its records are " IBID_LATER_VERSION);
    IBID_LIST_EACH (guest, &usher->lobby, struct guest, in_line)
        join_line(guest);
}

static void read_ledger(struct usher *usher)
{
    struct vault *vault = &usher->ledger.vault;
    struct ibid_error error;

    if (!vault->config &&
        !vault_init(vault, usher->router->loop, usher->router->routing->config, "ledger", &error)) {
        refuse_for_disk(usher, &usher->lobby, error.text);
        return;
    }
    usher->state = READING;
    usher->reading = (struct vault_job){.visit = restore, .done = on_read};
    vault_submit(vault, &usher->reading);
}

static void on_request_head(struct ibid_port *port, const struct ibid_head *head)
{
    of_near(port)->request = ibid_head_copy(head);
}

static void on_request_data(struct ibid_port *port, struct ibid_span data)
{
    struct guest *guest = of_near(port);

    if (guest->body.size + data.size > MAX_QUEUED_BODY) {
        ibid_port_abort(port, 413, "a queued write may have a body of at most %d MiB", MAX_QUEUED_BODY >> 20);
    } else if (!share_has_room(guest->from->queued_bytes + data.size, guest->usher->held + data.size,
                               MAX_HELD_BYTES)) {
        turn_away(guest, "too many queued writes are here at once");
    } else {
        ibid_buffer_add(&guest->body, data);
        guest->usher->held += data.size;
        guest->from->queued_bytes += data.size;
    }
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct guest *guest = of_near(port);
    struct usher *usher = guest->usher;

    (void)trailers;
    if (usher->state == READ)
        join_line(guest);
    else
        ibid_list_append(&usher->lobby, &guest->in_line);
    if (usher->state == UNREAD)
        read_ledger(usher);
}

static void on_near_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct guest *guest = of_near(port);
    struct line *line = guest->line;

    guest->relay.near_joined = false;
    if (!guest->relay.far_joined) {
        leave_line(guest);
        if (line)
            advance(line);
    } else if (fault && !line) {
        ibid_port_abort(&guest->relay.far, IBID_CANCELLED, "%s", fault->why);
    }
    free_if_unused(guest);
}

void usher_ask(struct usher *usher, struct ibid_port *asker, const char *from, const struct hop_options *hop)
{
    static const struct ibid_port_events near_events = {.head = on_request_head,
                                                        .data = on_request_data,
                                                        .end = on_request_end,
                                                        .resumed = relay_near_resumed,
                                                        .closed = on_near_closed};
    static const struct ibid_port_events far_events = {
        .head = on_reply_head, .data = relay_reply_data, .end = relay_reply_end, .closed = on_far_closed};
    struct guest *guest = ibid_alloc(sizeof *guest);

    *guest = (struct guest){.usher = usher,
                            .relay.near.events = &near_events,
                            .relay.far.events = &far_events,
                            .relay.near_joined = true,
                            .from = peer_get(usher->router->errands.network, from),
                            .hop = *hop};
    guest->hop.hops = IBID_SPAN("");
    ibid_port_join(usher->router->loop, asker, &guest->relay.near);
}

struct usher *usher_new(struct router *router)
{
    struct usher *usher = ibid_alloc(sizeof *usher);

    usher->router = router;
    ledger_init(&usher->ledger);
    ibid_list_init(&usher->lobby);
    return usher;
}

const struct store_trouble *usher_trouble(const struct usher *usher)
{
    return &usher->ledger.vault.trouble;
}

void usher_free(struct usher *usher)
{
    ledger_close(&usher->ledger);
    free(usher);
}
