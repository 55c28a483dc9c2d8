#include "collapse.h"

#include "router/transaction.h"
#include "sharing.h"

#include <ibid/hash.h>
#include <stdlib.h>

enum { MAX_WAITING_PROBES = 16, MAX_SHARED_BODY = 4 << 20 };

/* A reply of unknown length that takes longer than this is a stream. */
#define STREAM_AFTER (500 * IBID_MILLISECOND)
/* An origin that takes longer than this to begin may be holding the request. */
#define HELD_AFTER IBID_SECOND
/* For a probe's turn, or for the rest of a reply that has begun. */
#define LONGEST_WAIT (15 * IBID_SECOND)
#define UNSHARED_FOR (3600 * IBID_SECOND)

struct group {
    struct gate *gate;
    struct ibid_table_link link;
    bool open; /* to newcomers */
    uint64_t writes;
    uint64_t plain_hash; /* with no seed, so that what is remembered is the same in every run */
    uint64_t held_at;    /* a reply that has not begun by then is not shared */
    struct ibid_head *request;
    struct passage *leader;
    struct ibid_list waiters;
    size_t waiter_count;

    struct ibid_head *reply; /* kept only for waiters */
    struct ibid_buffer body;
    struct ibid_timer stream_timer;
};

static uint64_t now(const struct passage *passage)
{
    return ibid_loop_now(passage->route->network->loop);
}

static struct unshared *unshared_place(struct gate *gate, uint64_t hash)
{
    return &gate->unshared[hash % REMEMBERED_UNSHARED];
}

static bool is_unshared(struct gate *gate, uint64_t hash, const struct passage *passage)
{
    const struct unshared *unshared = unshared_place(gate, hash);
    return unshared->hash == hash && now(passage) < unshared->until;
}

static void note_unshared(const struct group *group)
{
    *unshared_place(group->gate, group->plain_hash) =
        (struct unshared){group->plain_hash, now(group->leader) + UNSHARED_FOR};
}

static void close_group(struct group *group)
{
    if (group->open)
        ibid_table_remove(&group->gate->groups, &group->link);
    group->open = false;
}

static struct group *led_by(const struct passage *passage)
{
    struct group *group = passage->seat.group;
    return group && group->leader == passage ? group : NULL;
}

static void unseat(struct passage *passage)
{
    struct seat *seat = &passage->seat;

    seat->group->waiter_count--;
    seat->group = NULL;
    ibid_list_remove(&seat->in_group);
    ibid_timer_stop(&seat->patience);
}

void gate_leave(struct passage *passage)
{
    const struct group *group = passage->seat.group;

    if (!group || led_by(passage))
        return;
    unseat(passage);
    /* A leader whose own client had gone went on only for its waiters. */
    if (!group->waiter_count && !ibid_port_open(&group->leader->relay.near))
        ibid_port_abort(&group->leader->relay.far, IBID_CANCELLED, "every client has gone");
}

static void go_alone(void *context)
{
    struct passage *passage = context;
    const struct ibid_head *request = passage->seat.group->request;

    gate_leave(passage);
    if (ibid_port_open(&passage->relay.near))
        passage_go(passage, request);
}

/* Whoever still waits asks for itself. */
static void disband(void *context)
{
    struct group *group = context;

    close_group(group);
    IBID_LIST_EACH (waiter, &group->waiters, struct passage, seat.in_group)
        go_alone(waiter);
    group->leader->seat.group = NULL;
    ibid_timer_stop(&group->stream_timer);
    ibid_buffer_free(&group->body);
    free(group->reply);
    free(group->request);
    free(group);
}

static bool is_identical(const struct group *group, const struct passage *passage,
                         const struct ibid_head *request)
{
    const struct passage *leader = group->leader;

    return leader->route == passage->route && leader->hop.exact == passage->hop.exact &&
           leader->hop.probe == passage->hop.probe &&
           ibid_span_equal(group->request->method, request->method) &&
           ibid_span_equal(group->request->target, request->target) &&
           ibid_span_equal(group->request->headers, request->headers);
}

static struct group *find_group(const struct gate *gate, uint64_t hash, const struct passage *passage,
                                const struct ibid_head *request)
{
    IBID_TABLE_EACH (group, &gate->groups, hash, struct group, link)
        if (is_identical(group, passage, request))
            return group;
    return NULL;
}

static uint64_t patience_in(const struct group *group, const struct passage *passage)
{
    const uint64_t configured = passage->route->pipeline->collapse_wait;

    return configured ? configured : passage->hop.probe ? LONGEST_WAIT : group->held_at - now(passage);
}

static void wait_in(struct group *group, struct passage *passage)
{
    struct seat *seat = &passage->seat;

    if (passage->hop.probe && group->waiter_count == MAX_WAITING_PROBES) {
        ibid_port_abort(&passage->relay.near, 503, "%s: %d identical probes are already waiting their turn",
                        passage->config->node, MAX_WAITING_PROBES);
        return;
    }
    seat->group = group;
    group->waiter_count++;
    ibid_list_append(&group->waiters, &seat->in_group);
    ibid_timer_init(&seat->patience, passage->route->network->loop, go_alone, passage);
    ibid_timer_start(&seat->patience, patience_in(group, passage));
}

/* An origin that replies at once disbands the group, so `request` is the group's own only for a probe. */
static void lead(struct group *group, struct passage *passage, const struct ibid_head *request)
{
    group->leader = passage;
    passage->seat.group = group;
    passage_go(passage, request);
}

/* A config that says how long to wait has vouched for its slow replies. */
static uint64_t time_held(const struct passage *passage, const struct ibid_head *request)
{
    const struct pipeline_config *pipeline = passage->route->pipeline;

    if (pipeline->collapse_wait || passage->hop.probe)
        return UINT64_MAX;
    return now(passage) + HELD_AFTER + route_round_trip(passage->route, request);
}

static uint64_t hash_of(const struct ibid_head *request, uint64_t seed)
{
    return ibid_hash_span(ibid_hash_span(seed, request->target), request->headers);
}

void gate_enter(struct gate *gate, struct passage *passage, const struct ibid_head *request)
{
    if (!passage->hop.probe && (passage->hop.no_collapse || !request_may_share(request))) {
        passage_go(passage, request);
        return;
    }
    const uint64_t hash = hash_of(request, gate->seed), plain_hash = hash_of(request, 0);
    struct group *group = find_group(gate, hash, passage, request);

    if (group && now(passage) >= group->held_at) {
        note_unshared(group);
    } else if (group && (group->writes == gate->writes || passage->hop.probe)) {
        wait_in(group, passage);
        return;
    }
    if (group)
        close_group(group);
    /* One that nobody may join still shows whether that should last. */
    group = ibid_alloc(sizeof *group);
    *group = (struct group){.gate = gate,
                            .open = passage->hop.probe || !is_unshared(gate, plain_hash, passage),
                            .writes = gate->writes,
                            .plain_hash = plain_hash,
                            .held_at = time_held(passage, request),
                            .request = ibid_head_copy(request)};
    ibid_list_init(&group->waiters);
    ibid_timer_init(&group->stream_timer, passage->route->network->loop, disband, group);
    if (group->open)
        ibid_table_add(&gate->groups, &group->link, hash);
    lead(group, passage, request);
}

void gate_note_write(struct gate *gate)
{
    gate->writes++;
}

/* The group whose waiters will get this passage's reply, if there is one. */
static struct group *sharing(const struct passage *passage)
{
    return passage->hop.probe ? NULL : led_by(passage);
}

void gate_reply_head(struct passage *passage, const struct ibid_head *reply)
{
    struct group *group = sharing(passage);

    if (!group)
        return;
    const bool is_for_one = now(passage) >= group->held_at || !reply_may_be_shared(reply);
    if (is_for_one)
        note_unshared(group);
    if (is_for_one || !group->waiter_count ||
        (reply->length > MAX_SHARED_BODY && reply->length != IBID_UNKNOWN_LENGTH)) {
        disband(group);
        return;
    }
    close_group(group);
    group->reply = ibid_head_copy(reply);
    IBID_LIST_EACH (waiter, &group->waiters, struct passage, seat.in_group)
        if (!passage->route->pipeline->collapse_wait)
            ibid_timer_start(&waiter->seat.patience, LONGEST_WAIT);
    if (reply->length == IBID_UNKNOWN_LENGTH)
        ibid_timer_start(&group->stream_timer, STREAM_AFTER);
}

void gate_reply_data(struct passage *passage, struct ibid_span data)
{
    struct group *group = sharing(passage);

    if (group && group->body.size + data.size > MAX_SHARED_BODY)
        disband(group);
    else if (group)
        ibid_buffer_add(&group->body, data);
}

void gate_reply_end(struct passage *passage, struct ibid_span trailers)
{
    struct group *group = sharing(passage);

    if (!group)
        return;
    IBID_LIST_EACH (waiter, &group->waiters, struct passage, seat.in_group) {
        unseat(waiter);
        access_note_reply(waiter->access, group->reply);
        access_note_data(waiter->access, ibid_buffer_span(&group->body));
        ibid_port_send_head(&waiter->relay.near, group->reply);
        ibid_port_send_data(&waiter->relay.near, ibid_buffer_span(&group->body));
        ibid_port_send_end(&waiter->relay.near, trailers);
    }
    disband(group);
}

void gate_finish(struct passage *passage, const struct ibid_fault *fault)
{
    struct group *group = led_by(passage);

    if (!group)
        return;
    struct passage *next = IBID_LIST_FIRST(&group->waiters, struct passage, seat.in_group);
    if (next && passage->hop.probe) {
        passage->seat.group = NULL;
        unseat(next);
        lead(group, next, group->request);
        return;
    }
    /* A failure is an answer too, unless it is only the leader's own: its client left, or its path loops. */
    if (fault && fault->status != IBID_CANCELLED && fault->status != 508) {
        IBID_LIST_EACH (waiter, &group->waiters, struct passage, seat.in_group) {
            unseat(waiter);
            ibid_port_abort(&waiter->relay.near, fault->status, "%s", fault->why);
        }
    }
    disband(group);
}

bool gate_is_awaited(const struct passage *passage)
{
    const struct group *group = sharing(passage);
    return group && group->waiter_count;
}
