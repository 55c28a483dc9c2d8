#include "router/filter_chain.h"

#include "router/match.h"
#include "router/router.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* What has been passed of a message whose head has yet to be. */
struct held {
    struct ibid_buffer data, trailers;
    bool has_ended;
};

struct stage {
    struct ibid_exchange exchange;
    const struct ibid_filter *plugin;
    struct position position;
    struct ibid_list in_router;
    struct relay relay;
    bool is_passed;   /* the request has gone on */
    bool is_answered; /* a reply has begun */
    bool is_last;     /* no other stage comes after it */

    struct held request, reply;

    struct ibid_buffer words; /* once the filter has changed them */
    max_align_t tail[];       /* the filter's state, and then the texts of the hop */
};

static struct stage *stage_of(struct ibid_exchange *exchange)
{
    return IBID_OWNER(exchange, struct stage, exchange);
}

static struct stage *of_near(struct ibid_port *port)
{
    return IBID_OWNER(port, struct stage, relay.near);
}

static struct stage *of_far(struct ibid_port *port)
{
    return IBID_OWNER(port, struct stage, relay.far);
}

static void drop(struct held *held)
{
    ibid_buffer_free(&held->data);
    ibid_buffer_free(&held->trailers);
    held->has_ended = false;
}

static void send_with_held(struct ibid_port *port, const struct ibid_head *head, struct held *held)
{
    struct held taken = *held;

    *held = (struct held){0};
    ibid_port_send_head(port, head);
    ibid_port_send_data(port, ibid_buffer_span(&taken.data));
    if (taken.has_ended)
        ibid_port_send_end(port, ibid_buffer_span(&taken.trailers));
    drop(&taken);
}

static void hold_end(struct held *held, struct ibid_span trailers)
{
    held->has_ended = true;
    ibid_buffer_add(&held->trailers, trailers);
}

static void finish_if_done(struct stage *stage)
{
    if (relay_is_joined(&stage->relay))
        return;
    if (stage->plugin->finished)
        stage->plugin->finished(&stage->exchange);
    ibid_list_remove(&stage->in_router);
    drop(&stage->request);
    drop(&stage->reply);
    ibid_buffer_free(&stage->words);
    routing_release(stage->position.routing);
    free(stage);
}

static void on_request(struct ibid_port *port, const struct ibid_head *head)
{
    struct stage *stage = of_near(port);

    (stage->plugin->request ? stage->plugin->request : ibid_pass_request)(&stage->exchange, head);
    stage->position.arrival = NULL;
    if (head->length && !stage->is_passed && !stage->is_answered && !stage->plugin->request_data)
        ibid_port_pause(port);
}

static void on_request_data(struct ibid_port *port, struct ibid_span data)
{
    struct stage *stage = of_near(port);
    (stage->plugin->request_data ? stage->plugin->request_data : ibid_pass_request_data)(&stage->exchange,
                                                                                         data);
}

static void on_request_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct stage *stage = of_near(port);
    (stage->plugin->request_end ? stage->plugin->request_end : ibid_pass_request_end)(&stage->exchange,
                                                                                      trailers);
}

static void on_near_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct stage *stage = of_near(port);

    if (fault && stage->plugin->cancelled)
        stage->plugin->cancelled(&stage->exchange, fault);
    else
        ibid_cancel(&stage->exchange, fault ? fault->why : "a filter has answered it");
    stage->relay.near_joined = false;
    finish_if_done(stage);
}

static void on_reply(struct ibid_port *port, const struct ibid_head *head)
{
    struct stage *stage = of_far(port);
    (stage->plugin->reply ? stage->plugin->reply : ibid_pass_reply)(&stage->exchange, head);
}

static void on_reply_data(struct ibid_port *port, struct ibid_span data)
{
    struct stage *stage = of_far(port);
    (stage->plugin->reply_data ? stage->plugin->reply_data : ibid_pass_reply_data)(&stage->exchange, data);
}

static void on_reply_end(struct ibid_port *port, struct ibid_span trailers)
{
    struct stage *stage = of_far(port);
    (stage->plugin->reply_end ? stage->plugin->reply_end : ibid_pass_reply_end)(&stage->exchange, trailers);
}

static void on_far_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    struct stage *stage = of_far(port);

    if (fault && stage->plugin->failed)
        stage->plugin->failed(&stage->exchange, fault);
    else if (fault)
        ibid_port_abort(&stage->relay.near, fault->status, "%s", fault->why);
    stage->relay.far_joined = false;
    finish_if_done(stage);
}

static const struct ibid_port_events near_events = {.head = on_request,
                                                    .data = on_request_data,
                                                    .end = on_request_end,
                                                    .resumed = relay_near_resumed,
                                                    .closed = on_near_closed};

static const struct ibid_port_events far_events = {.head = on_reply,
                                                   .data = on_reply_data,
                                                   .end = on_reply_end,
                                                   .resumed = relay_far_resumed,
                                                   .closed = on_far_closed};

static struct ibid_span copy_to(char *place, struct ibid_span text)
{
    return ibid_span(text.size ? memcpy(place, text.data, text.size) : NULL, text.size);
}

/* A stage can outlast the one before it, so it has the hop's texts to itself. */
static void begin_stage(const struct ibid_filter *plugin, const struct ibid_exchange *exchange,
                        struct position position, struct ibid_port *asker)
{
    const struct ibid_hop *hop = &exchange->hop;
    struct stage *stage = ibid_alloc(sizeof *stage + plugin->state_size + hop->nodes.size + hop->words.size);
    char *texts = (char *)stage->tail + plugin->state_size;

    stage->exchange = *exchange;
    stage->exchange.state = stage->tail;
    stage->exchange.hop.nodes = copy_to(texts, hop->nodes);
    stage->exchange.hop.words = copy_to(texts + hop->nodes.size, hop->words);
    stage->plugin = plugin;
    stage->position = position;
    stage->relay.near.events = &near_events;
    stage->relay.far.events = &far_events;
    stage->relay.near_joined = stage->is_last = true;
    routing_hold(position.routing);
    ibid_list_append(&position.router->stages, &stage->in_router);
    ibid_port_join(position.router->loop, asker, &stage->relay.near);
}

void filter_chain_join(struct position position, struct ibid_port *asker, const struct ibid_hop *hop,
                       const struct ibid_head *request)
{
    const struct route *route = position.route;
    struct ibid_exchange exchange = {.node = position.router->node,
                                     .pipeline = route->pipeline ? &route->pipeline->summary : NULL,
                                     .from = position.from,
                                     .hop = *hop};

    while (position.next < route->filter_count) {
        const struct filter_use *use = &route->filters[position.next++];
        exchange.settings = use->settings;
        exchange.filter = use->state;
        if (!request || !route->pipeline || !use->plugin->skips || !use->plugin->skips(&exchange, request)) {
            begin_stage(use->plugin, &exchange, position, asker);
            return;
        }
    }
    route_ask(route, &position.router->upstream, asker, hop);
}

void filter_chain_insert(struct position position, const struct ibid_filter *plugin, struct ibid_port *asker,
                         const struct ibid_hop *hop)
{
    const struct ibid_exchange exchange = {
        .node = position.router->node, .pipeline = &position.route->pipeline->summary, .hop = *hop};

    begin_stage(plugin, &exchange, position, asker);
}

struct position *exchange_position(struct ibid_exchange *exchange)
{
    return &stage_of(exchange)->position;
}

static bool host_has_lost_its_peer(const struct pipeline_config *pipeline, const struct ibid_head *request)
{
    for (size_t i = 0; i < pipeline->via.count; i++)
        if (pipeline->via_kinds[i] == VIA_HOST)
            return !host_matches(pipeline->match.host, ibid_request_host(request), &(struct ibid_span){0});
    return false;
}

void ibid_pass_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    struct stage *stage = stage_of(exchange);
    struct relay *relay = &stage->relay;

    if (stage->is_passed || !relay->near_joined)
        return;
    if (exchange->pipeline && stage->plugin->name &&
        host_has_lost_its_peer(stage->position.route->pipeline, request)) {
        ibid_refuse(
            exchange, 500,
            "%s: the %s filter has changed Host, which names the peer; change it at that peer instead",
            ibid_node_name(exchange->node), stage->plugin->name);
        return;
    }
    stage->is_passed = relay->far_joined = true;
    filter_chain_join(stage->position, &relay->far, &exchange->hop, request);
    stage->is_last = !ibid_port_open(&relay->far) || relay->far.other->events != &near_events;
    send_with_held(&relay->far, request, &stage->request);
    /* The answerer may not want the body yet. */
    (ibid_port_blocked(&relay->far) ? ibid_port_pause : ibid_port_resume)(&relay->near);
}

void ibid_pass_request_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    struct stage *stage = stage_of(exchange);

    if (stage->is_passed) {
        relay_request_data(&stage->relay.near, data);
    } else if (!stage->is_answered) {
        ibid_buffer_add(&stage->request.data, data);
        ibid_port_pause(&stage->relay.near);
    }
}

void ibid_pass_request_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    struct stage *stage = stage_of(exchange);

    if (stage->is_passed)
        ibid_port_send_end(&stage->relay.far, trailers);
    else
        hold_end(&stage->request, trailers);
}

void ibid_pass_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    struct stage *stage = stage_of(exchange);
    struct relay *relay = &stage->relay;
    const bool was_paused = stage->reply.data.size > 0;

    if (stage->is_answered) {
        ibid_refuse(exchange, 502, "%s: the %s filter answered after a reply had begun",
                    ibid_node_name(exchange->node), stage->plugin->name);
        return;
    }
    stage->is_answered = true;
    send_with_held(&relay->near, reply, &stage->reply);
    if (was_paused && !ibid_port_blocked(&relay->near))
        ibid_port_resume(&relay->far);
    if (!stage->is_passed)
        ibid_port_resume(&relay->near);
}

void ibid_pass_reply_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    struct stage *stage = stage_of(exchange);
    struct relay *relay = &stage->relay;

    if (!stage->is_answered) {
        ibid_buffer_add(&stage->reply.data, data);
        if (data.size)
            ibid_port_pause(&relay->far);
    } else if (exchange->never_pauses || !relay->far_joined) {
        ibid_port_send_data(&relay->near, data);
    } else {
        relay_reply_data(&relay->far, data);
    }
}

void ibid_pass_reply_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    struct stage *stage = stage_of(exchange);

    if (stage->is_answered)
        ibid_port_send_end(&stage->relay.near, trailers);
    else
        hold_end(&stage->reply, trailers);
}

void ibid_answer(struct ibid_exchange *exchange, const struct ibid_head *reply, struct ibid_span body)
{
    struct stage *stage = stage_of(exchange);
    struct ibid_head whole = *reply;

    whole.length = body.size;
    if (stage->reply.data.size)
        ibid_port_resume(&stage->relay.far);
    drop(&stage->reply);
    ibid_pass_reply(exchange, &whole);
    ibid_port_send_data(&stage->relay.near, body);
    ibid_pass_reply_end(exchange, IBID_SPAN(""));
}

void ibid_refuse(struct ibid_exchange *exchange, unsigned status, const char *format, ...)
{
    struct ibid_error why;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    ibid_port_abort(&stage_of(exchange)->relay.near, status, "%s", why.text);
}

void ibid_cancel(struct ibid_exchange *exchange, const char *why)
{
    ibid_port_abort(&stage_of(exchange)->relay.far, IBID_CANCELLED, "%s", why);
}

bool ibid_client_waits(const struct ibid_exchange *exchange)
{
    return ibid_port_open(&IBID_OWNER(exchange, const struct stage, exchange)->relay.near);
}

bool ibid_exchange_set_word(struct ibid_exchange *exchange, const char *name, const char *value)
{
    struct stage *stage = stage_of(exchange);
    struct ibid_buffer words = {0};

    if (!hop_word_is_valid(name, value))
        return false;
    hop_words_copy(exchange->hop.words, name, &words);
    if (value)
        ibid_buffer_printf(&words, "%s%s%s%s", words.size ? ";" : "", name, *value ? "=" : "", value);
    ibid_buffer_free(&stage->words);
    stage->words = words;
    exchange->hop.words = ibid_buffer_span(&words);
    return true;
}

void ibid_exchange_adopt(struct ibid_exchange *exchange, struct ibid_port *port)
{
    struct stage *stage = stage_of(exchange);

    stage->is_passed = stage->relay.far_joined = true;
    ibid_port_hand_over(port, &stage->relay.far);
}

struct routing *filter_chains_find_routing(const struct router *router, const struct config *config)
{
    IBID_LIST_EACH (stage, &router->stages, struct stage, in_router)
        if (stage->position.routing->config == config)
            return stage->position.routing;
    return NULL;
}

static void abort_stages(struct router *router, bool only_last)
{
    IBID_LIST_EACH (stage, &router->stages, struct stage, in_router) {
        if (only_last && !stage->is_last)
            continue;
        ibid_port_abort(&stage->relay.near, stage->is_passed ? 502 : 503,
                        "%s: this node stopped before the reply came", ibid_node_name(router->node));
        ibid_cancel(&stage->exchange, "this node is stopping");
    }
    loop_settle(router->loop);
}

/* Only the last stage knows whether the request may have run. */
void filter_chains_abort(struct router *router)
{
    abort_stages(router, true);
    abort_stages(router, false);
}
