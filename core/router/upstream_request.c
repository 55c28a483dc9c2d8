#include "router/upstream_request.h"

#include "link/dialling.h"
#include "link/session/session.h"
#include "runtime/runtime.h"
#include "router/match.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_KEPT_BODY = 64 << 10, MAX_RESENDS = 3 };

/* How long a request that lost its link waits for another of the same peer's. */
#define FAILOVER_WAIT (15 * IBID_SECOND)

struct errand {
    struct errands *errands;
    const struct pipeline_config *pipeline;
    const struct hop_options *hop;
    struct relay relay; /* from the router to a peer */

    struct ibid_head *request; /* NULL once it cannot be sent again */
    struct ibid_buffer body;
    struct ibid_buffer trailers;
    bool ended;

    struct ibid_list in_waiting;
    struct party *party; /* in the lobby, or NULL */
    bool is_crowded_out; /* of the lobby */
    struct ibid_timer patience;

    /* Of the latest attempt. */
    size_t choice; /* in `via` */
    struct peer *peer;
    uint64_t session;
    struct hop_options hop_sent;
    unsigned resends;
    bool may_have_run;
    char *failure;
};

static struct errand *of_near(struct ibid_port *port)
{
    return IBID_OWNER(port, struct errand, relay.near);
}

static struct errand *of_far(struct ibid_port *port)
{
    return IBID_OWNER(port, struct errand, relay.far);
}

static void forget_request(struct errand *errand)
{
    free(errand->request);
    errand->request = NULL;
    ibid_buffer_free(&errand->body);
}

static void stop_waiting(struct errand *errand)
{
    lobby_leave(&errand->errands->lobby, errand->party);
    errand->party = NULL;
    errand->is_crowded_out = false;
    ibid_list_remove(&errand->in_waiting);
    ibid_timer_stop(&errand->patience);
}

static void free_if_unused(struct errand *errand)
{
    if (relay_is_joined(&errand->relay))
        return;
    forget_request(errand);
    ibid_buffer_free(&errand->trailers);
    free(errand->failure);
    free(errand);
}

static struct ibid_span host_of(const struct errand *errand)
{
    return address_of(errand->request, NULL).host;
}

/* The name that an entry of `via` stands for. */
static struct ibid_span name_of(const struct errand *errand, const char *via)
{
    struct ibid_span name = ibid_span_of(via);

    if (strcmp(via, VIA_PEER) == 0)
        host_matches(errand->pipeline->match.host, host_of(errand), &name);
    return name;
}

static struct peer *peer_of(const struct errand *errand, const char *via)
{
    struct errands *errands = errand->errands;

    if (strcmp(via, VIA_MESH) == 0)
        return errands->directory->next_hop(errands->directory, host_of(errand));
    return (strcmp(via, VIA_PEER) == 0 ? peer_find_nocase : peer_find)(errands->network,
                                                                       name_of(errand, via));
}

/* The request's terms, with what the peer has said of the pipeline that would take it. */
static struct hop_options hop_with(const struct errand *errand, const struct session *session)
{
    struct ibid_span rest = ibid_buffer_span(&session->ration.their_pipelines);
    struct hop_options hop = *errand->hop;
    struct pipeline_config theirs;

    if (!rest.size)
        return hop;
    const struct address address = address_of(errand->request, NULL);
    while (ration_next_pipeline(&rest, &theirs)) {
        if (!pipeline_matches(&theirs, &address))
            continue;
        hop.essential |= theirs.essential;
        if (hop.priority == PRIORITY_NORMAL)
            hop.priority = theirs.priority;
        break;
    }
    return hop;
}

/* A peer that never answers must not tie up all of max_active. The request is already counted in the whole,
 * so only the peer's own part is weighed. */
static bool is_within_share(const struct peer *peer, struct ibid_error *why)
{
    const struct config *config = peer->network->config;

    if (share_has_room(peer->active, peer->active, config->max_active))
        return true;
    return why && ibid_fail(why, "%s: %s has %zu requests under way, which is its share of max_active",
                            config->node, peer->name, peer->active);
}

/* `why` may be NULL. */
static bool may_cross(const struct errand *errand, const struct session *session, struct ibid_error *why)
{
    const struct hop_options hop = hop_with(errand, session);
    return ration_allows(session, hop.priority, hop.essential, why) &&
           is_within_share(session->peer, why);
}

/* Whether a peer is up, and only a budget or its share is in the way. */
static bool is_barred(const struct errand *errand, struct ibid_error *why)
{
    for (size_t i = 0; i < errand->pipeline->via.count; i++) {
        const struct peer *peer = peer_of(errand, errand->pipeline->via.items[i]);
        if (peer && peer->session && !may_cross(errand, peer->session, why))
            return true;
    }
    return false;
}

/* How much longer a peer whose link has just run out of budget is given to move to another. */
static uint64_t time_to_move(const struct errand *errand)
{
    const uint64_t now = ibid_loop_now(errand->errands->network->loop);
    uint64_t until = now;

    for (size_t i = 0; i < errand->pipeline->via.count; i++) {
        const struct peer *peer = peer_of(errand, errand->pipeline->via.items[i]);
        if (peer && peer->session && peer->session->ration.exhausted_at && link_count_to(peer) > 1)
            until = MAX(until, peer->session->ration.exhausted_at + FAILOVER_WAIT);
    }
    return until - now;
}

static void give_up(struct errand *errand)
{
    const struct ibid_texts via = errand->pipeline->via;
    struct directory *directory = errand->errands->directory;
    const char *node = errand->errands->network->config->node;
    const struct ibid_span host = host_of(errand);
    const struct ibid_span first = name_of(errand, via.items[0]);
    const char *crowd = errand->is_crowded_out ? "; those that wait have their share of max_active" : "";
    struct ibid_error why;

    stop_waiting(errand);
    if (is_barred(errand, &why))
        ibid_port_abort(&errand->relay.near, errand->may_have_run ? 502 : 503, "%s", why.text);
    else if (errand->failure)
        ibid_port_abort(&errand->relay.near, errand->may_have_run ? 502 : 503, "%s%s", errand->failure,
                        crowd);
    else if (via.count == 1 && strcmp(via.items[0], VIA_MESH) == 0)
        ibid_port_abort(&errand->relay.near, directory->is_unheard_of(directory, host) ? 404 : 503,
                        "%s: the mesh has no route to \"%.*s\"%s", node, IBID_SPAN_ARGS(host), crowd);
    else
        ibid_port_abort(&errand->relay.near, 503, "%s: the link to %.*s is down%s%s", node,
                        IBID_SPAN_ARGS(first), via.count > 1 ? ", and so are the others" : "", crowd);
}

static void send_to(struct errand *errand, struct peer *peer)
{
    stop_waiting(errand);
    errand->peer = peer;
    peer->active++;
    errand->session = peer->sessions;
    errand->relay.far_joined = true;
    errand->hop_sent = hop_with(errand, peer->session);
    asker_ask(peer->session, &errand->relay.far, errand->pipeline, &errand->hop_sent);
    ibid_port_resume(&errand->relay.near);
    ibid_port_send_head(&errand->relay.far, errand->request);
    relay_request_data(&errand->relay.near, ibid_buffer_span(&errand->body));
    if (errand->ended)
        ibid_port_send_end(&errand->relay.far, ibid_buffer_span(&errand->trailers));
    if (errand->body.size > MAX_KEPT_BODY)
        forget_request(errand);
}

/* Sends the request to the first peer from `choice` on that is up, or has it wait for one that is changing
 * links. False if there is neither. */
static bool attempt(struct errand *errand, size_t choice)
{
    for (; choice < errand->pipeline->via.count; choice++) {
        struct peer *peer = peer_of(errand, errand->pipeline->via.items[choice]);
        if (peer && peer_is_moving(peer))
            return true;
        if (peer && peer->session && !peer->session->connection->closed &&
            may_cross(errand, peer->session, NULL)) {
            errand->choice = choice;
            send_to(errand, peer);
            return true;
        }
    }
    return false;
}

static void wake(void *context)
{
    struct errand *errand = context;

    if (!ibid_port_open(&errand->relay.near) || attempt(errand, 0))
        return;
    const uint64_t grace = time_to_move(errand);
    if (grace && !errand->errands->impatient)
        ibid_timer_start(&errand->patience, grace);
    else if (!ibid_timer_running(&errand->patience) || errand->errands->impatient || is_barred(errand, NULL))
        give_up(errand);
}

/* Waits for `least`, or for wait_for_link if that is longer and the lobby has room. Either takes a place
 * there, so that a lost peer's requests leave less room for its new ones. */
static void be_patient(struct errand *errand, uint64_t least)
{
    struct errands *errands = errand->errands;
    const uint64_t most = MAX(least, errand->pipeline->wait_for_link);
    const char *via = errand->pipeline->via.items[0];
    const struct ibid_span name = strcmp(via, VIA_MESH) == 0 ? host_of(errand) : name_of(errand, via);
    const bool has_room = lobby_has_room(&errands->lobby, name, errands->network->config->max_active);
    const uint64_t patience = has_room ? most : least;

    errand->is_crowded_out = patience < most;
    if (!patience)
        return;
    errand->party = lobby_enter(&errands->lobby, name);
    ibid_timer_start(&errand->patience, patience);
}

static void await_peer(struct errand *errand, uint64_t least)
{
    ibid_list_append(&errand->errands->waiting, &errand->in_waiting);
    if (least || errand->pipeline->wait_for_link)
        be_patient(errand, least);
    wake(errand);
}

static void on_request_head(struct ibid_port *port, const struct ibid_head *head)
{
    struct errand *errand = of_near(port);

    errand->request = ibid_head_copy(head);
    if (head->length && ibid_headers_find(head->headers, "Expect", NULL))
        ibid_port_pause(port);
    await_peer(errand, 0);
}

static void on_request_data(struct ibid_port *port, struct ibid_span data)
{
    struct errand *errand = of_near(port);
    const bool overflows = errand->body.size + data.size > MAX_KEPT_BODY;

    if (overflows && errand->relay.far_joined)
        forget_request(errand);
    else if (overflows)
        ibid_port_pause(port);
    if (errand->request)
        ibid_buffer_add(&errand->body, data);
    relay_request_data(port, data);
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct errand *errand = of_near(port);

    errand->ended = true;
    ibid_buffer_add(&errand->trailers, trailers);
    ibid_port_send_end(&errand->relay.far, trailers);
}

static void on_near_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct errand *errand = of_near(port);

    errand->relay.near_joined = false;
    stop_waiting(errand);
    if (fault)
        ibid_port_abort(&errand->relay.far, fault->status, "%s", fault->why);
    free_if_unused(errand);
}

static void on_reply_head(struct ibid_port *port, const struct ibid_head *head)
{
    forget_request(of_far(port));
    ibid_port_send_head(&of_far(port)->relay.near, head);
}

/* False if the request may not be sent again. A fault that came over a sound link is an answer of sorts, so
 * only the peers after that one are worth asking. */
static bool try_again(struct errand *errand, const struct ibid_fault *fault)
{
    const struct pipeline_config *pipeline = errand->pipeline;
    const struct peer *peer = errand->peer;
    const bool link_was_lost = !peer->session || peer->sessions != errand->session;
    const bool was_unsent = link_was_lost && fault->status == 503;

    if (!errand->request || fault->status < 502 || fault->status > 504 || errand->resends++ == MAX_RESENDS ||
        !(was_unsent || pipeline->idempotent || ibid_method_is_idempotent(errand->request->method)))
        return false;
    errand->may_have_run |= fault->status != 503;
    free(errand->failure);
    errand->failure = ibid_copy(ibid_span_of(fault->why));
    if (link_was_lost) {
        await_peer(errand, link_count_to(peer) > 1 ? FAILOVER_WAIT : 0);
        return true;
    }
    ibid_list_append(&errand->errands->waiting, &errand->in_waiting);
    return attempt(errand, errand->choice + 1);
}

static void on_far_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct errand *errand = of_far(port);

    errand->relay.far_joined = false;
    errand->peer->active--;
    if (fault && ibid_port_open(&errand->relay.near) && !try_again(errand, fault))
        ibid_port_abort(&errand->relay.near,
                        fault->status == 503 && errand->may_have_run ? 502 : fault->status, "%s", fault->why);
    free_if_unused(errand);
}

void errand_begin(struct errands *errands, struct ibid_port *asker, const struct pipeline_config *pipeline,
                  const struct hop_options *hop)
{
    static const struct ibid_port_events near_events = {.head = on_request_head,
                                                        .data = on_request_data,
                                                        .end = on_request_end,
                                                        .resumed = relay_near_resumed,
                                                        .closed = on_near_closed};
    static const struct ibid_port_events far_events = {.head = on_reply_head,
                                                       .data = relay_reply_data,
                                                       .end = relay_reply_end,
                                                       .resumed = relay_far_resumed,
                                                       .closed = on_far_closed};
    struct errand *errand = ibid_alloc(sizeof *errand);

    *errand = (struct errand){.errands = errands,
                              .pipeline = pipeline,
                              .hop = hop,
                              .relay.near.events = &near_events,
                              .relay.far.events = &far_events,
                              .relay.near_joined = true};
    ibid_timer_init(&errand->patience, errands->network->loop, wake, errand);
    ibid_port_join(errands->network->loop, asker, &errand->relay.near);
}

void errands_wake(struct errands *errands)
{
    IBID_LIST_EACH (errand, &errands->waiting, struct errand, in_waiting)
        wake(errand);
}

void errands_hurry(struct errands *errands)
{
    errands->impatient = true;
    errands_wake(errands);
}

static void on_peer_changed(struct peer_watcher *watcher, struct peer *peer)
{
    (void)peer;
    errands_wake(IBID_OWNER(watcher, struct errands, watcher));
}

void errands_init(struct errands *errands, struct network *network)
{
    *errands = (struct errands){.network = network, .watcher.changed = on_peer_changed};
    ibid_list_init(&errands->waiting);
    ibid_list_append(&network->watchers, &errands->watcher.in_network);
}
