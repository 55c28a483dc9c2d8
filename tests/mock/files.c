/* Stands in for the files service, so that a test can play a peer. Each call goes to the node's pipelines,
 * and so to the test's origin. The log gives the binding that a greeting must sign. */
#include <ibid/buffer.h>
#include <ibid/log.h>
#include <ibid/service.h>

static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    (void)settings;
    (void)error;
    return node;
}

static void stop(void *node)
{
    (void)node;
}

static void answer(void *node, struct ibid_port *asker, const char *peer)
{
    (void)peer;
    ibid_node_ask(node, asker);
}

static void log_binding(void *node, const char *peer)
{
    uint8_t binding[IBID_BINDING_SIZE];
    struct ibid_buffer hex = {0};

    if (!ibid_node_binding(node, peer, binding))
        return;
    for (size_t i = 0; i < sizeof binding; i++)
        ibid_buffer_printf(&hex, "%02x", binding[i]);
    ibid_log(IBID_INFO, "the binding is %.*s", IBID_SPAN_ARGS(ibid_buffer_span(&hex)));
    ibid_buffer_free(&hex);
}

IBID_SERVICE(.name = "files", .summary = "Hands a peer's calls to a test", .start = start, .stop = stop,
             .answer = answer, .peer_up = log_binding);
