#include "link/session.h"
#include "node/node.h"

#include <jansson.h>

static void add_labels(json_t *array, struct ibid_span labels, struct ibid_span except)
{
    for (struct ibid_span label; ibid_span_cut(&labels, ',', &label);)
        if (!words_contain(except, label))
            json_array_append_new(array, json_stringn(label.data, label.size));
}

/* The handlers that are not used with this peer, because only one end has them. */
static json_t *unshared_handlers(const struct ibid_node *node, const struct session *session)
{
    json_t *here = json_array();
    json_t *there = json_array();
    struct ibid_buffer ours = {0};

    if (session) {
        handlers_spell(&node->config->handlers, IBID_SPAN(""), false, &ours);
        add_labels(here, ibid_buffer_span(&ours), ibid_span_of(session->their_handlers));
        add_labels(there, ibid_span_of(session->their_handlers), ibid_buffer_span(&ours));
        ibid_buffer_free(&ours);
    }
    return json_pack("{so so}", "only_here", here, "only_there", there);
}

static json_t *peer_status(const struct ibid_node *node, const struct peer *peer)
{
    const struct session *session = peer->session;
    const struct link_config *link = peer->link;
    const bool semantic = session ? session_is_semantic(session)
                                  : link && engagement_is_semantic(&peer->engagement, link->mode, MODE_AUTO);
    const double rtt_ms = (double)peer->engagement.rtt / IBID_MILLISECOND;

    return json_pack(
        "{ss sb ss ss? ss? so sI sI sI s{sI sI sI} sI sI so}", "name", peer->name, "up", session != NULL,
        "mode", semantic ? "semantic" : "fast", "transport", link ? link->transport.type : NULL, "wire",
        !session           ? NULL
        : session->compact ? "compact"
                           : "strict",
        "rtt_ms", peer->engagement.measured ? json_real(rtt_ms) : json_null(), "bytes_sent",
        (json_int_t)peer->traffic.sent, "bytes_received", (json_int_t)peer->traffic.received, "http_bytes",
        (json_int_t)peer->http_bytes, "verdicts", "same", (json_int_t)peer->verdicts[VERDICT_SAME], "diff",
        (json_int_t)peer->verdicts[VERDICT_DIFF], "full", (json_int_t)peer->verdicts[VERDICT_FULL], "misses",
        (json_int_t)peer->misses, "reference_bytes",
        (json_int_t)peer->asked.weight + (json_int_t)peer->answered.weight, "handlers",
        unshared_handlers(node, session));
}

static json_t *routes_status(const struct paths *paths)
{
    json_t *routes = json_array();

    for (const struct path *path = paths->items; path && path < paths->items + paths->count; path++) {
        json_t *nodes = json_pack("[s]", path->neighbour->name);
        add_labels(nodes, path->beyond, IBID_SPAN(""));
        json_array_append_new(routes,
                              json_pack("{ss% so}", "host", path->host.data, path->host.size, "path", nodes));
    }
    return routes;
}

char *ibid_node_status(const struct ibid_node *node)
{
    json_t *peers = json_array();

    IBID_LIST_EACH (peer, &node->network.peers, struct peer, in_network)
        json_array_append_new(peers, peer_status(node, peer));
    json_t *status = json_pack("{ss sI so}", "node", node->config->node, "active_requests",
                               (json_int_t)node->router.active, "peers", peers);
    if (node->mesh)
        json_object_set_new(status, "routes", routes_status(mesh_routes(node->mesh)));
    char *text = json_dumps(status, JSON_COMPACT | JSON_REAL_PRECISION(6));
    json_decref(status);
    return ibid_allocated(text);
}
