#include "service/nats/caller.h"

#include <sys/param.h>

static void pass_on(void *context)
{
    struct caller *caller = context;
    struct ibid_buffer reply = caller->channel.incoming;

    /* The answer may free the caller. */
    const struct ibid_error failure = caller->failure;
    const enum send_result result = caller->result;
    caller->channel = (struct channel){0};
    caller->carrier.answer(&caller->carrier, result,
                           result == SEND_ANSWERED ? ibid_buffer_span(&reply) : ibid_span_of(failure.text));
    ibid_buffer_free(&reply);
}

static void conclude(struct caller *caller, enum send_result result, const char *why)
{
    channel_close(&caller->channel);
    caller->result = result;
    ibid_fail(&caller->failure, "%s", why);
    ibid_task_post(&caller->task);
}

static void on_news(struct channel *channel, enum channel_news news, const char *why)
{
    struct caller *caller = IBID_OWNER(channel, struct caller, channel);

    switch (news) {
    case CHANNEL_ARRIVED:
        if (!caller->hub.text[0])
            peer_id_of_inbox(&caller->hub, ibid_span_of(channel->far.text));
        caller->hub_is_ibid = channel->far_is_ibid;
        caller->has_been_answered = true;
        conclude(caller, SEND_ANSWERED, "");
        break;
    case CHANNEL_DELIVERED:
        break;
    case CHANNEL_UNHEARD:
        /* A hub that has answered may only be reconnecting. */
        conclude(caller, caller->has_been_answered ? SEND_LOST : SEND_REFUSED, why);
        break;
    case CHANNEL_BROKEN:
        conclude(caller, SEND_LOST, why);
        break;
    }
}

static void send_request(struct carrier *carrier, struct ibid_span request)
{
    struct caller *caller = IBID_OWNER(carrier, struct caller, carrier);

    if (!caller->endpoint) {
        conclude(caller, SEND_REFUSED, caller->refusal.text);
        return;
    }
    const struct subject subject = endpoint_subject_of(caller->endpoint, &caller->hub);
    channel_open(&caller->channel, caller->endpoint, ibid_span_of(subject.text), on_news);
    caller->channel.far_is_ibid = caller->hub_is_ibid;
    channel_send(&caller->channel, request);
}

static void abandon(struct carrier *carrier)
{
    struct caller *caller = IBID_OWNER(carrier, struct caller, carrier);

    if (caller->channel.endpoint)
        conclude(caller, SEND_REFUSED, "abandoned");
}

void caller_init(struct caller *caller, struct ibid_loop *loop, struct endpoint *endpoint,
                 const struct peer_id *hub)
{
    /* A hub that is not ibid takes no pieces, so requests stay whole where they can. */
    const size_t budget = endpoint && endpoint->max_payload
                              ? MIN(endpoint->max_payload / 2, USUAL_REQUEST_BUDGET)
                              : USUAL_REQUEST_BUDGET;

    *caller = (struct caller){.carrier = {.budget = budget, .send = send_request, .abandon = abandon},
                              .endpoint = endpoint,
                              .hub = *hub};
    ibid_task_init(&caller->task, loop, pass_on, caller);
}

void caller_stop(struct caller *caller, const char *why)
{
    ibid_fail(&caller->refusal, "%s", why);
    abandon(&caller->carrier);
    caller->endpoint = NULL;
}
