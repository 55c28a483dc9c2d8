/* A filter that does what the request's path tells it to, and shows what it has seen in headers and the log.
 */
#include <ibid/filter.h>

#include <ctype.h>
#include <stdlib.h>

#define DELAY (100 * IBID_MILLISECOND)
#define SUFFIX "!"

struct settings {
    const char *label;
    struct ibid_pairs words;
};

struct state {
    struct ibid_exchange *exchange;
    struct ibid_head *request, *reply;
    struct ibid_timer delay;
    struct ibid_list in_held;
};

/* Shared by every entry, so that one of a later config can release what an earlier one holds. */
static struct ibid_list held = {&held, &held};

static const char *label_of(const struct ibid_exchange *exchange)
{
    return ((const struct settings *)exchange->settings)->label;
}

static bool is_told(const struct ibid_exchange *exchange, const char *path)
{
    return ibid_span_is(((const struct state *)exchange->state)->request->target, path);
}

static void note(const struct ibid_exchange *exchange, const char *event)
{
    ibid_log(IBID_INFO, "probe %s: %s %.*s", label_of(exchange), event,
             IBID_SPAN_ARGS(((const struct state *)exchange->state)->request->target));
}

static void pass_head(struct ibid_exchange *exchange, struct ibid_head head)
{
    struct ibid_buffer headers = {0};

    ibid_buffer_add(&headers, head.headers);
    ibid_buffer_printf(&headers, "Probe: %s\r\n", label_of(exchange));
    head.headers = ibid_buffer_span(&headers);
    if (is_told(exchange, "/shout") && head.length != IBID_UNKNOWN_LENGTH)
        head.length += strlen(SUFFIX);
    (head.status ? ibid_pass_reply : ibid_pass_request)(exchange, &head);
    ibid_buffer_free(&headers);
}

static void pass_request(void *context)
{
    struct state *state = context;

    ibid_list_remove(&state->in_held);
    pass_head(state->exchange, *state->request);
}

static void answer(struct ibid_exchange *exchange, const char *text)
{
    ibid_answer(exchange, &(struct ibid_head){.status = 203}, ibid_span_of(text));
}

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    const struct ibid_pairs words = ((const struct settings *)exchange->settings)->words;
    struct state *state = exchange->state;

    *state = (struct state){.exchange = exchange, .request = ibid_head_copy(request)};
    ibid_timer_init(&state->delay, ibid_node_loop(exchange->node), pass_request, state);
    ibid_log(IBID_INFO, "probe %s: from %s with [%.*s]", label_of(exchange),
             exchange->from ? exchange->from : "nobody", IBID_SPAN_ARGS(exchange->hop.words));
    for (size_t i = 0; i < words.count; i++) {
        const char *value = words.items[i].values.count ? words.items[i].values.items[0] : NULL;
        ibid_exchange_set_word(exchange, words.items[i].name,
                               value && strcmp(value, "bare") == 0 ? "" : value);
    }

    if (is_told(exchange, "/count")) {
        static unsigned count;
        char *number = ibid_format("%u", ++count);
        ibid_exchange_set_word(exchange, "count", number);
        free(number);
        ibid_pass_request(exchange, request);
    } else if (is_told(exchange, "/answer")) {
        answer(exchange, label_of(exchange));
    } else if (is_told(exchange, "/refuse")) {
        ibid_refuse(exchange, 403, "%s will not have it", label_of(exchange));
    } else if (is_told(exchange, "/delay")) {
        ibid_timer_start(&state->delay, DELAY);
    } else if (is_told(exchange, "/hold")) {
        ibid_list_append(&held, &state->in_held);
        note(exchange, "holds");
    } else if (is_told(exchange, "/release")) {
        IBID_LIST_EACH (other, &held, struct state, in_held)
            pass_request(other);
        answer(exchange, label_of(exchange));
    } else {
        pass_request(state);
    }
}

static void pass_reply(void *context)
{
    const struct state *state = context;

    pass_head(state->exchange, *state->reply);
}

static void on_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    struct state *state = exchange->state;

    if (is_told(exchange, "/replace")) {
        answer(exchange, "replaced");
    } else if (is_told(exchange, "/delay-reply")) {
        state->reply = ibid_head_copy(reply);
        ibid_timer_init(&state->delay, ibid_node_loop(exchange->node), pass_reply, state);
        ibid_timer_start(&state->delay, DELAY);
    } else {
        pass_head(exchange, *reply);
    }
}

static void pass_data(struct ibid_exchange *exchange, struct ibid_span data,
                      void (*pass)(struct ibid_exchange *, struct ibid_span))
{
    char *copy = ibid_copy(data);

    for (size_t i = 0; is_told(exchange, "/shout") && i < data.size; i++)
        copy[i] = (char)toupper((unsigned char)copy[i]);
    pass(exchange, ibid_span(copy, data.size));
    free(copy);
}

static void on_request_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    pass_data(exchange, data, ibid_pass_request_data);
}

static void on_reply_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    pass_data(exchange, data, ibid_pass_reply_data);
}

static void on_request_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    if (is_told(exchange, "/shout"))
        ibid_pass_request_data(exchange, IBID_SPAN(SUFFIX));
    ibid_pass_request_end(exchange, trailers);
}

static void on_reply_end(struct ibid_exchange *exchange, struct ibid_span trailers)
{
    if (is_told(exchange, "/shout"))
        ibid_pass_reply_data(exchange, IBID_SPAN(SUFFIX));
    ibid_pass_reply_end(exchange, trailers);
}

static void on_cancelled(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    note(exchange, "cancelled");
    ibid_cancel(exchange, fault->why);
}

static void on_failed(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    if (is_told(exchange, "/rescue"))
        answer(exchange, "rescued");
    else
        ibid_refuse(exchange, fault->status, "%s", fault->why);
}

static void on_finished(struct ibid_exchange *exchange)
{
    struct state *state = exchange->state;

    note(exchange, "finished");
    ibid_timer_stop(&state->delay);
    ibid_list_remove(&state->in_held);
    free(state->request);
    free(state->reply);
}

static bool skips(const struct ibid_exchange *exchange, const struct ibid_head *request)
{
    (void)exchange;
    return ibid_span_is(request->target, "/skip");
}

static void *open_probe(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    const char *label = ((const struct settings *)settings)->label;

    (void)node;
    if (strcmp(label, "broken") != 0)
        return ibid_copy(ibid_span_of(label));
    ibid_fail(error, "this probe cannot open");
    return NULL;
}

static void close_probe(void *label)
{
    ibid_log(IBID_INFO, "probe %s: closed", (char *)label);
    free(label);
}

static const struct ibid_option rows[] = {
    {IBID_OPTION(struct settings, label, TEXT), .required = true, .help = "What it calls itself"},
    {IBID_OPTION(struct settings, words, PAIRS),
     .help = "Words of the hop to set, or with no value to remove"},
    {0},
};

IBID_FILTER(.name = "probe", .summary = "Does what a request's path says",
            .options = {rows, sizeof(struct settings)}, .open = open_probe, .close = close_probe,
            .state_size = sizeof(struct state), .skips = skips, .request = on_request,
            .request_data = on_request_data, .request_end = on_request_end, .reply = on_reply,
            .reply_data = on_reply_data, .reply_end = on_reply_end, .cancelled = on_cancelled,
            .failed = on_failed, .finished = on_finished);
