/* access_log: one line in the log for each request, when it is over. */
#include <ibid/filter.h>

#include <stdlib.h>

struct settings {
    bool access_log;
};

struct entry {
    uint64_t began_at;
    char *method, *host, *path, *verdict, *error;
    unsigned status;
    uint64_t bytes;
};

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    struct entry *entry = exchange->state;
    struct ibid_span target = request->target, path;

    if (((const struct settings *)exchange->settings)->access_log) {
        ibid_span_cut(&target, '?', &path);
        *entry = (struct entry){.began_at = ibid_loop_now(ibid_node_loop(exchange->node)),
                                .method = ibid_copy(request->method),
                                .host = ibid_copy(ibid_request_host(request)),
                                .path = ibid_copy(path)};
    }
    ibid_pass_request(exchange, request);
}

static void on_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    struct entry *entry = exchange->state;
    struct ibid_span value, verdict;

    entry->status = reply->status;
    if (ibid_headers_find(reply->headers, "Ibid-Verdict", &value) && ibid_span_cut(&value, ';', &verdict))
        entry->verdict = ibid_copy(verdict);
    ibid_pass_reply(exchange, reply);
}

static void on_reply_data(struct ibid_exchange *exchange, struct ibid_span data)
{
    ((struct entry *)exchange->state)->bytes += data.size;
    ibid_pass_reply_data(exchange, data);
}

/* A failure further on comes here too, once it has been passed to the client. */
static void on_cancelled(struct ibid_exchange *exchange, const struct ibid_fault *fault)
{
    struct entry *entry = exchange->state;

    entry->status = entry->status ? entry->status : fault->status;
    entry->error = ibid_copy(ibid_span_of(fault->why));
    ibid_cancel(exchange, fault->why);
}

static void write_line(const struct ibid_exchange *exchange, const struct entry *entry)
{
    const uint64_t now = ibid_loop_now(ibid_node_loop(exchange->node));
    struct ibid_log_field fields[9] = {
        {"from", exchange->from ? exchange->from : "local", 0},
        {"method", entry->method, 0},
        {"host", entry->host, 0},
        {"path", entry->path, 0},
        {"status", NULL, entry->status},
        {"bytes", NULL, entry->bytes},
        {"ms", NULL, (now - entry->began_at) / IBID_MILLISECOND},
    };
    size_t count = 7;

    if (entry->verdict)
        fields[count++] = (struct ibid_log_field){"verdict", entry->verdict, 0};
    if (entry->error)
        fields[count++] = (struct ibid_log_field){"error", entry->error, 0};
    ibid_log_fields("access", fields, count);
}

static void on_finished(struct ibid_exchange *exchange)
{
    struct entry *entry = exchange->state;

    if (entry->method)
        write_line(exchange, entry);
    free(entry->method);
    free(entry->host);
    free(entry->path);
    free(entry->verdict);
    free(entry->error);
}

static const struct ibid_option rows[] = {
    {IBID_OPTION(struct settings, access_log, BOOL), .fallback = "false",
     .help = "Whether each request is logged"},
    {0},
};

static const struct ibid_keys keys = {.top_level = {rows, sizeof(struct settings)}};

IBID_FILTER_SERVICE(service, .keys = &keys);

IBID_FILTER(.name = "access_log", .summary = "Logs each request", .service = &service,
            .rank = IBID_BEFORE_ROUTING, .state_size = sizeof(struct entry), .request = on_request,
            .reply = on_reply, .reply_data = on_reply_data, .cancelled = on_cancelled,
            .finished = on_finished);
