#include "settings.h"

#include <ctype.h>
#include <ibid/loop.h>
#include <inttypes.h>

#define DAY (86400 * IBID_SECOND)
#define PEBIBYTE (UINT64_C(1) << 50)

static bool check_queue(const void *settings, struct ibid_error *error)
{
    const char *name = ((const struct queue_config *)settings)->name;

    for (const char *c = name; c && *c; c++)
        if (!isgraph((unsigned char)*c))
            return ibid_fail(error, "\"name\" must be ASCII with no spaces, unlike \"%s\"", name);
    return true;
}

const struct ibid_options queue_options = {
    .size = sizeof(struct queue_config),
    .check = check_queue,
    .rows =
        (const struct ibid_option[]){
            {IBID_OPTION(struct queue_config, max, SIZE), .required = true, .least = 1000, .most = PEBIBYTE,
             .help = "the most that its writes may take, such as 50MB"},
            {IBID_OPTION(struct queue_config, name, TEXT), .help = "What its writes are kept under"},
            {IBID_OPTION(struct queue_config, reply_wait, DURATION), .fallback = "10s",
             .least = IBID_MILLISECOND, .most = DAY,
             .help = "How long a client waits for the origin's reply before it gets 202"},
            {IBID_OPTION(struct queue_config, retry_max, DURATION), .fallback = "1m",
             .least = IBID_MILLISECOND, .most = DAY, .help = "The longest pause between two attempts"},
            {IBID_OPTION(struct queue_config, attempts, NUMBER), .fallback = "60", .least = 1,
             .most = 1000000, .help = "How often the origin may fail on one write before that is rejected"},
            {0},
        },
};

static const char *default_name(struct arena *arena, const struct match *match)
{
    struct ibid_buffer name = {0};

    ibid_buffer_add(&name, ibid_span_of(match->host));
    for (size_t i = 0; i < name.size; i++)
        name.data[i] = (char)tolower((unsigned char)name.data[i]);
    if (match->port)
        ibid_buffer_printf(&name, ":%" PRIu64, match->port);
    ibid_buffer_add(&name, ibid_span_of(match->path[0] ? match->path : "/"));
    ibid_buffer_add_byte(&name, '\0');
    return arena_keep(arena, name.data);
}

/* One order for many destinations would let one that is down hold up the rest. */
static bool has_one_destination(const struct pipeline_config *pipeline)
{
    const char *host = pipeline->match.host;

    for (size_t i = 0; i < pipeline->via.count; i++)
        if (strcmp(pipeline->via.items[i], IBID_ANY_PEER) == 0 ||
            (strcmp(pipeline->via.items[i], VIA_MESH) == 0 && (!host || strstr(host, IBID_ANY_PEER))))
            return false;
    return true;
}

bool queue_config_finish(struct config *config, struct pipeline_config *pipeline, struct ibid_error *error)
{
    struct queue_config *queue = &pipeline->queue;

    if (!queue->max)
        return true;
    if (pipeline->origin)
        return ibid_fail(error, "\"queue\" is only for a pipeline with \"via\"; the far node needs none");
    if (!has_one_destination(pipeline))
        return ibid_fail(error, "\"queue\" keeps one order, so a peer that is down would hold up the others; "
                                "give each host a pipeline of its own, without " IBID_ANY_PEER);
    if (!queue->name)
        queue->name = default_name(&config->arena, &pipeline->match);
    for (const struct pipeline_config *other = config->pipelines; other < pipeline; other++)
        if (other->queue.max && strcmp(other->queue.name, queue->name) == 0)
            return ibid_fail(error,
                             "an earlier pipeline's queue is also called \"%s\"; give this one a \"name\"",
                             queue->name);
    return true;
}
