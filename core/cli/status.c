#include "cli/cli.h"
#include "node/control.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static json_int_t count_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* They are the peer's own words, so they are shown quoted and escaped. */
static void show_unshared(const json_t *peer, const char *key, const char *where)
{
    const json_t *labels = json_object_get(json_object_get(peer, "handlers"), key);

    if (json_array_size(labels) == 0)
        return;
    printf("  handlers unused because only %s has them: ", where);
    json_dumpf(labels, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
}

static void show_peer(const json_t *peer)
{
    const json_t *rtt = json_object_get(peer, "rtt_ms");
    const json_t *verdicts = json_object_get(peer, "verdicts");
    char rtt_text[32] = "-";

    if (json_is_number(rtt))
        snprintf(rtt_text, sizeof rtt_text, "%.1f", json_number_value(rtt));
    printf("%-16s %-5s %-9s %-9s %8s %12lld %12lld %8lld %8lld %8lld\n", text_at(peer, "name"),
           json_is_true(json_object_get(peer, "up")) ? "up" : "down", text_at(peer, "mode"),
           text_at(peer, "transport"), rtt_text,
           count_at(peer, "bytes_sent") + count_at(peer, "bytes_received"), count_at(peer, "http_bytes"),
           count_at(verdicts, "same"), count_at(verdicts, "diff"), count_at(verdicts, "full"));
    show_unshared(peer, "only_here", "this node");
    show_unshared(peer, "only_there", "that peer");
}

static void show_route(const json_t *route)
{
    const json_t *path = json_object_get(route, "path");

    printf("%-32s", text_at(route, "host"));
    for (size_t i = 0; i < json_array_size(path); i++)
        printf(" %s", json_string_value(json_array_get(path, i)));
    putchar('\n');
}

static void show_status(const json_t *status)
{
    const json_t *peers = json_object_get(status, "peers");
    const json_t *routes = json_object_get(status, "routes");

    printf("%s: %lld requests under way\n\n", text_at(status, "node"), count_at(status, "active_requests"));
    printf("%-16s %-5s %-9s %-9s %8s %12s %12s %8s %8s %8s\n", "PEER", "STATE", "MODE", "TRANSPORT", "RTT MS",
           "LINK BYTES", "HTTP BYTES", "SAME", "DIFF", "FULL");
    for (size_t i = 0; i < json_array_size(peers); i++)
        show_peer(json_array_get(peers, i));
    if (routes)
        printf("\n%-32s %s\n", "HOST", "PATH");
    for (size_t i = 0; i < json_array_size(routes); i++)
        show_route(json_array_get(routes, i));
}

int command_status(const struct invocation *invocation)
{
    struct ibid_buffer answer = {0};
    struct ibid_error error = {"the node's answer is not JSON"};
    json_t *status = control_status(invocation->config->state_dir, &answer, &error)
                         ? json_loadb(answer.data, answer.size, 0, NULL)
                         : NULL;
    const int exit_status = status ? EXIT_SUCCESS : complain(EXIT_FAILURE, "%s", error.text);

    if (status && invocation->json)
        printf("%.*s\n", IBID_SPAN_ARGS(ibid_buffer_span(&answer)));
    else if (status)
        show_status(status);
    json_decref(status);
    ibid_buffer_free(&answer);
    return exit_status;
}
