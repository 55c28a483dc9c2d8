/* A filter that limits how often each caller may ask:
 *
 *     filters:
 *       - {type: rate_limit, burst: 10, interval: 6s}
 *
 * Each peer has a bucket of `burst` tokens, and the local clients share one. A request takes a token, and one
 * comes back every `interval`. A request that finds the bucket empty is answered with 429. */
#include <ibid/filter.h>
#include <ibid/text.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_CALLERS = 256 };

struct settings {
    uint64_t burst;
    uint64_t interval;
};

static const struct ibid_option options[] = {
    {IBID_OPTION(struct settings, burst, NUMBER), .fallback = "10", .least = 1, .most = 100000,
     .help = "How many requests a caller may make at once"},
    {IBID_OPTION(struct settings, interval, DURATION), .fallback = "1s", .least = IBID_MILLISECOND,
     .most = 86400 * IBID_SECOND, .help = "How long it takes to earn one more"},
    {0},
};

/* The time at which it will be full says how many tokens it lacks, so no timer has to refill it. */
struct bucket {
    char caller[IBID_MAX_NAME + 1];
    uint64_t full_at;
};

static void *open_buckets(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    (void)node, (void)settings, (void)error;
    return ibid_alloc(MAX_CALLERS * sizeof(struct bucket));
}

/* A new caller takes over the fullest bucket, whose owner gains least by being forgotten. */
static struct bucket *find_bucket(struct bucket *buckets, const char *caller)
{
    struct bucket *fullest = buckets;

    for (struct bucket *bucket = buckets; bucket < buckets + MAX_CALLERS; bucket++) {
        if (strcmp(bucket->caller, caller) == 0)
            return bucket;
        if (bucket->full_at < fullest->full_at)
            fullest = bucket;
    }
    snprintf(fullest->caller, sizeof fullest->caller, "%s", caller);
    fullest->full_at = 0;
    return fullest;
}

/* Takes a token and returns 0, or else returns how long it is until there is one. */
static uint64_t take_token(struct bucket *bucket, const struct settings *settings, uint64_t now)
{
    const uint64_t full_at = (bucket->full_at > now ? bucket->full_at : now) + settings->interval;
    const uint64_t latest = now + settings->burst * settings->interval;

    if (full_at > latest)
        return full_at - latest;
    bucket->full_at = full_at;
    return 0;
}

static void answer_too_many(struct ibid_exchange *exchange, uint64_t wait)
{
    const uint64_t seconds = (wait + IBID_SECOND - 1) / IBID_SECOND;
    char *headers = ibid_format("Content-Type: text/plain\r\nRetry-After: %" PRIu64 "\r\n", seconds);
    const struct ibid_head reply = {.status = 429, .headers = ibid_span_of(headers)};

    ibid_answer(exchange, &reply, IBID_SPAN("Too many requests\n"));
    free(headers);
}

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    /* No peer may be called "local". */
    struct bucket *bucket = find_bucket(exchange->filter, exchange->from ? exchange->from : "local");
    const uint64_t now = ibid_loop_now(ibid_node_loop(exchange->node));
    const uint64_t wait = take_token(bucket, exchange->settings, now);

    if (wait)
        answer_too_many(exchange, wait);
    else
        ibid_pass_request(exchange, request);
}

IBID_FILTER(.name = "rate_limit", .summary = "Limits how often each caller may ask",
            .options = {.rows = options, .size = sizeof(struct settings)}, .open = open_buckets,
            .close = free, .request = on_request);
