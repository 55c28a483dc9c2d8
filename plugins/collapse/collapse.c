/* collapse: identical reads that overlap become one. The first goes ahead as leader, and those that come
 * before its reply begins wait and get a copy. On a `via` pipeline that spares the link, and on an `origin`
 * pipeline the origin.
 *
 * A reply that is slow to begin may be a long poll's, which hands out a job or a message once. It is not
 * shared, and for a while that read is not collapsed at all.
 *
 * Probes wait here too, but then go one at a time, each for an answer of its own. */
#include "sharing.h"

#include <ibid/crypto.h>
#include <ibid/filter.h>
#include <ibid/hash.h>
#include <ibid/table.h>
#include <stdlib.h>

/* Words of the hop header, which carry the two settings to later hops. */
#define PROBE "probe"
#define NO_COLLAPSE "no_collapse"

enum { MAX_WAITING_PROBES = 16, MAX_SHARED_BODY = 4 << 20, REMEMBERED_UNSHARED = 1024 };

/* A reply of unknown length that takes longer than this is a stream. */
#define STREAM_AFTER (500 * IBID_MILLISECOND)
/* An origin that takes longer than this to begin may be holding the request. */
#define HELD_AFTER IBID_SECOND
/* For a probe's turn, or for the rest of a reply that has begun. */
#define LONGEST_WAIT (15 * IBID_SECOND)
#define UNSHARED_FOR (3600 * IBID_SECOND)

struct settings {
    bool probe;
    bool collapse;
    uint64_t collapse_wait; /* 0 if the config does not say */
};

struct collapse {
    struct ibid_loop *loop;
    struct ibid_table groups;
    uint64_t seed;
    uint64_t
        writes; /* answered so far; each closes the groups before it, so that a caller reads its own writes */
    struct unshared {
        uint64_t hash;
        uint64_t until;
    } unshared[REMEMBERED_UNSHARED]; /* reads whose replies were lately for one caller only */
};

struct group {
    struct collapse *collapse;
    struct ibid_table_link link;
    bool is_open; /* to newcomers */
    bool is_of_probes;
    uint64_t writes;
    uint64_t plain_hash; /* with no seed, so that what is remembered is the same in every run */
    uint64_t held_at;    /* a reply that has not begun by then is not shared */
    struct ibid_head *request;
    struct ibid_exchange *leader;
    struct ibid_list waiters;
    size_t waiter_count;

    struct ibid_head *reply; /* kept only for waiters */
    struct ibid_buffer body;
    struct ibid_timer stream_timer;
};

/* The state of each exchange. */
struct member {
    struct ibid_exchange *exchange;
    bool is_write;
    struct group *group; /* that it leads or waits in, or NULL */
    struct ibid_list in_group;
    struct ibid_timer timeout;
};

static struct member *member_of(const struct ibid_exchange *exchange)
{
    return exchange->state;
}

static struct group *led_by(const struct ibid_exchange *exchange)
{
    struct group *group = member_of(exchange)->group;
    return group && group->leader == exchange ? group : NULL;
}

/* The group whose waiters will get this exchange's reply, if there is one. */
static struct group *sharing(const struct ibid_exchange *exchange)
{
    struct group *group = led_by(exchange);
    return group && !group->is_of_probes ? group : NULL;
}

static struct unshared *unshared_place(struct collapse *collapse, uint64_t hash)
{
    return &collapse->unshared[hash % REMEMBERED_UNSHARED];
}

static bool is_unshared(struct collapse *collapse, uint64_t hash)
{
    const struct unshared *unshared = unshared_place(collapse, hash);
    return unshared->hash == hash && ibid_loop_now(collapse->loop) < unshared->until;
}

static void note_unshared(const struct group *group)
{
    *unshared_place(group->collapse, group->plain_hash) =
        (struct unshared){group->plain_hash, ibid_loop_now(group->collapse->loop) + UNSHARED_FOR};
}

static void close_group(struct group *group)
{
    if (group->is_open)
        ibid_table_remove(&group->collapse->groups, &group->link);
    group->is_open = false;
}

static void stop_waiting(struct member *waiter)
{
    struct group *group = waiter->group;

    /* One slow client must not hold up those who share its reply. */
    group->leader->never_pauses = --group->waiter_count && !group->is_of_probes;
    waiter->group = NULL;
    ibid_list_remove(&waiter->in_group);
    ibid_timer_stop(&waiter->timeout);
}

/* A leader whose own client had gone went on only for its waiters. */
static void leave(struct member *waiter)
{
    const struct group *group = waiter->group;

    stop_waiting(waiter);
    if (!group->waiter_count && !ibid_client_waits(group->leader))
        ibid_cancel(group->leader, "every client has gone");
}

static void go_alone(void *context)
{
    struct member *waiter = context;
    const struct ibid_head *request = waiter->group->request;

    leave(waiter);
    if (ibid_client_waits(waiter->exchange))
        ibid_pass_request(waiter->exchange, request);
}

/* Whoever still waits asks for itself. */
static void disband(void *context)
{
    struct group *group = context;

    close_group(group);
    IBID_LIST_EACH (waiter, &group->waiters, struct member, in_group)
        go_alone(waiter);
    member_of(group->leader)->group = NULL;
    ibid_timer_stop(&group->stream_timer);
    ibid_buffer_free(&group->body);
    free(group->reply);
    free(group->request);
    free(group);
}

/* A word may say who asks. */
static bool hops_are_alike(const struct ibid_hop *one, const struct ibid_hop *other)
{
    return one->exact == other->exact && one->counter == other->counter &&
           ibid_span_equal(one->words, other->words);
}

static struct group *find_group(uint64_t hash, const struct ibid_exchange *exchange,
                                const struct ibid_head *request, bool is_probe)
{
    const struct collapse *collapse = exchange->filter;

    IBID_TABLE_EACH (group, &collapse->groups, hash, struct group, link)
        if (group->leader->pipeline == exchange->pipeline &&
            hops_are_alike(&group->leader->hop, &exchange->hop) && group->is_of_probes == is_probe &&
            ibid_span_equal(group->request->method, request->method) &&
            ibid_span_equal(group->request->target, request->target) &&
            ibid_span_equal(group->request->headers, request->headers))
            return group;
    return NULL;
}

static void wait_in(struct group *group, struct ibid_exchange *exchange)
{
    const uint64_t configured = ((const struct settings *)exchange->settings)->collapse_wait;
    struct ibid_loop *loop = group->collapse->loop;
    struct member *waiter = member_of(exchange);

    if (group->is_of_probes && group->waiter_count == MAX_WAITING_PROBES) {
        ibid_refuse(exchange, 503, "%s: %d identical probes are already waiting their turn",
                    ibid_node_name(exchange->node), MAX_WAITING_PROBES);
        return;
    }
    waiter->group = group;
    group->waiter_count++;
    group->leader->never_pauses = !group->is_of_probes;
    ibid_list_append(&group->waiters, &waiter->in_group);
    ibid_timer_init(&waiter->timeout, loop, go_alone, waiter);
    ibid_timer_start(&waiter->timeout, configured            ? configured
                                       : group->is_of_probes ? LONGEST_WAIT
                                                             : group->held_at - ibid_loop_now(loop));
}

/* An origin that replies at once disbands the group, so `request` is the group's own only for a probe. */
static void lead(struct group *group, struct ibid_exchange *exchange, const struct ibid_head *request)
{
    group->leader = exchange;
    member_of(exchange)->group = group;
    ibid_pass_request(exchange, request);
}

/* A config that says how long to wait has vouched for its slow replies. */
static uint64_t time_held(const struct ibid_exchange *exchange, const struct ibid_head *request,
                          bool is_probe)
{
    const struct ibid_pipeline *pipeline = exchange->pipeline;

    if (is_probe || ((const struct settings *)exchange->settings)->collapse_wait)
        return UINT64_MAX;
    const char *peer =
        pipeline->origin ? NULL : ibid_pipeline_peer(exchange->node, pipeline, ibid_request_host(request));
    return ibid_loop_now(ibid_node_loop(exchange->node)) + HELD_AFTER +
           (peer ? ibid_peer_state(exchange->node, peer).round_trip : 0);
}

static uint64_t hash_of(const struct ibid_head *request, uint64_t seed)
{
    return ibid_hash_span(ibid_hash_span(seed, request->target), request->headers);
}

static void join_or_lead(struct ibid_exchange *exchange, const struct ibid_head *request, bool is_probe)
{
    struct collapse *collapse = exchange->filter;
    const uint64_t hash = hash_of(request, collapse->seed), plain_hash = hash_of(request, 0);
    struct group *group = find_group(hash, exchange, request, is_probe);

    if (group && ibid_loop_now(collapse->loop) >= group->held_at) {
        note_unshared(group);
    } else if (group && (group->writes == collapse->writes || is_probe)) {
        wait_in(group, exchange);
        return;
    }
    if (group)
        close_group(group);
    /* One that nobody may join still shows whether that should last. */
    group = ibid_alloc(sizeof *group);
    *group = (struct group){.collapse = collapse,
                            .is_open = is_probe || !is_unshared(collapse, plain_hash),
                            .is_of_probes = is_probe,
                            .writes = collapse->writes,
                            .plain_hash = plain_hash,
                            .held_at = time_held(exchange, request, is_probe),
                            .request = ibid_head_copy(request)};
    ibid_list_init(&group->waiters);
    ibid_timer_init(&group->stream_timer, collapse->loop, disband, group);
    if (group->is_open)
        ibid_table_add(&collapse->groups, &group->link, hash);
    lead(group, exchange, request);
}

/* Whether the word is set, by this pipeline or an earlier hop's. */
static bool has_word(struct ibid_exchange *exchange, const char *word, bool is_set_here)
{
    if (is_set_here)
        ibid_exchange_set_word(exchange, word, "");
    return ibid_hop_find(&exchange->hop, word, NULL);
}

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    const struct settings *settings = exchange->settings;
    const bool is_write = !ibid_span_is(request->method, "GET") && !ibid_span_is(request->method, "HEAD");
    const bool is_plain_read = !is_write && request->length == 0;
    const bool is_probe = is_plain_read && has_word(exchange, PROBE, settings->probe);

    *member_of(exchange) = (struct member){.exchange = exchange, .is_write = is_write};
    if (is_probe || (is_plain_read && !has_word(exchange, NO_COLLAPSE, !settings->collapse) &&
                     request_may_share(request)))
        join_or_lead(exchange, request, is_probe);
    else
        ibid_pass_request(exchange, request);
}

static void note_answer(const struct ibid_exchange *exchange)
{
    ((struct collapse *)exchange->filter)->writes += member_of(exchange)->is_write;
}

static void on_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    struct group *group = sharing(exchange);

    note_answer(exchange);
    ibid_pass_reply(exchange, reply);
    if (!group)
        return;
    const bool is_for_one =
        ibid_loop_now(group->collapse->loop) >= group->held_at || !reply_may_be_shared(reply);
    if (is_for_one)
        note_unshared(group);
    if (is_for_one || !group->waiter_count ||
        (reply->length > MAX_SHARED_BODY && reply->length != IBID_UNKNOWN_LENGTH)) {
        disband(group);
        return;
    }
    close_group(group);
    group->reply = ibid_head_copy(reply);
    IBID_LIST_EACH (waiter, &group->waiters, struct member, in_group)
        if (group->held_at != UINT64_MAX)
            ibid_timer_start(&waiter->timeout, LONGEST_WAIT);
    if (reply->length == IBID_UNKNOWN_LENGTH)
        ibid_timer_start(&group->stream_timer, STREAM_AFTER);
}

static void on_reply_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    struct group *group = sharing(exchange);

    if (group && group->body.size + data.size > MAX_SHARED_BODY)
        disband(group);
    else if (group)
        ibid_buffer_add(&group->body, data);
    ibid_pass_reply_data(exchange, data);
}

static void on_reply_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    struct group *group = sharing(exchange);

    note_answer(exchange);
    ibid_pass_reply_end(exchange, trailers);
    if (!group)
        return;
    IBID_LIST_EACH (waiter, &group->waiters, struct member, in_group) {
        stop_waiting(waiter);
        ibid_pass_reply(waiter->exchange, group->reply);
        ibid_pass_reply_data(waiter->exchange, ibid_buffer_span(&group->body));
        ibid_pass_reply_end(waiter->exchange, trailers);
    }
    disband(group);
}

static void on_cancelled(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    struct member *member = member_of(exchange);

    if (member->group && !led_by(exchange))
        leave(member);
    else if (!sharing(exchange) || !member->group->waiter_count)
        ibid_cancel(exchange, fault->why);
}

/* A failure is an answer too, unless it is only the leader's own: its client left, or its path loops. */
static void on_failed(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    struct group *group = sharing(exchange);

    note_answer(exchange);
    ibid_refuse(exchange, fault->status, "%s", fault->why);
    if (!group)
        return;
    IBID_LIST_EACH (waiter, &group->waiters, struct member, in_group) {
        if (fault->status == IBID_CANCELLED || fault->status == 508)
            break;
        stop_waiting(waiter);
        ibid_refuse(waiter->exchange, fault->status, "%s", fault->why);
    }
    disband(group);
}

/* By now only probes still have a group. */
static void on_finished(struct ibid_exchange *exchange)
{
    struct group *group = led_by(exchange);
    struct member *next = group ? IBID_LIST_FIRST(&group->waiters, struct member, in_group) : NULL;

    if (next) {
        stop_waiting(next);
        lead(group, next->exchange, group->request);
    } else if (group) {
        disband(group);
    }
}

static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    struct collapse *collapse = ibid_alloc(sizeof *collapse);

    (void)settings;
    (void)error;
    collapse->loop = ibid_node_loop(node);
    ibid_random_fill(&collapse->seed, sizeof collapse->seed);
    return collapse;
}

static void release(void *service)
{
    ibid_table_free(&((struct collapse *)service)->groups);
    free(service);
}

static const struct ibid_option rows[] = {
    {IBID_OPTION(struct settings, collapse, BOOL), .fallback = "true",
     .help = "Whether identical reads that overlap may share a reply"},
    {IBID_OPTION(struct settings, collapse_wait, DURATION), .least = IBID_MILLISECOND,
     .most = 86400 * IBID_SECOND,
     .help = "How long a read waits for an identical one; by default 1s and a round trip"},
    {IBID_OPTION(struct settings, probe, BOOL), .fallback = "false",
     .help = "Whether each request must get an answer of its own"},
    {0},
};

static const struct ibid_keys keys = {.pipeline = {rows, sizeof(struct settings)}};

IBID_FILTER_SERVICE(service, .keys = &keys, .start = start, .release = release);

IBID_FILTER(.name = "collapse", .summary = "Makes one of identical reads that overlap", .service = &service,
            .rank = 100, .state_size = sizeof(struct member), .request = on_request, .reply = on_reply,
            .reply_data = on_reply_data, .reply_end = on_reply_end, .cancelled = on_cancelled,
            .failed = on_failed, .finished = on_finished);
