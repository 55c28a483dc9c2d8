#include "metrics.h"

#include <jansson.h>

struct metric {
    const char *name;
    const char *type;
    const char *help;
    const char *member; /* of each peer in the status */
    double divisor;     /* to Prometheus's base unit; 0 for none */
    const char *label;  /* if the member is an object of figures, what its keys are */
};

static const struct metric peer_metrics[] = {
    {"ibid_peer_up", "gauge", "Whether the peer is connected.", .member = "up"},
    {"ibid_peer_rtt_seconds", "gauge", "Round-trip time to the peer.", .member = "rtt_ms", .divisor = 1000},
    {"ibid_peer_sent_bytes_total", "counter", "Bytes sent over the link.", .member = "bytes_sent"},
    {"ibid_peer_received_bytes_total", "counter", "Bytes received over the link.",
     .member = "bytes_received"},
    {"ibid_peer_http_bytes_total", "counter", "Bytes of HTTP that those stood for.", .member = "http_bytes"},
    {"ibid_peer_verdicts_total", "counter", "Replies, by how they crossed.", .member = "verdicts",
     .label = "verdict"},
};

static void add_family(struct ibid_buffer *page, const char *name, const char *type, const char *help)
{
    ibid_buffer_printf(page, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_label(struct ibid_buffer *page, char before, const char *name, const char *value)
{
    ibid_buffer_printf(page, "%c%s=\"", before, name);
    for (const char *c = value ? value : ""; *c; c++) {
        if (strchr("\\\"\n", *c))
            ibid_buffer_add_byte(page, '\\');
        ibid_buffer_add_byte(page, *c == '\n' ? 'n' : (unsigned char)*c);
    }
    ibid_buffer_add_byte(page, '"');
}

static const char *text_of(const json_t *object, const char *member)
{
    return json_string_value(json_object_get(object, member));
}

static void begin_sample(struct ibid_buffer *page, const char *name, const json_t *peer)
{
    ibid_buffer_add(page, ibid_span_of(name));
    add_label(page, '{', "peer", text_of(peer, "name"));
}

/* A figure that is not known yet has no sample. */
static void add_sample(struct ibid_buffer *page, const struct metric *metric, const json_t *peer,
                       const char *key, const json_t *figure)
{
    if (!json_is_number(figure) && !json_is_boolean(figure))
        return;
    const double value = json_is_true(figure) ? 1 : json_number_value(figure);
    begin_sample(page, metric->name, peer);
    if (key)
        add_label(page, ',', metric->label, key);
    ibid_buffer_printf(page, "} %.15g\n", metric->divisor > 0 ? value / metric->divisor : value);
}

static void add_peer_metric(struct ibid_buffer *page, const struct metric *metric, const json_t *peers)
{
    add_family(page, metric->name, metric->type, metric->help);
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const json_t *peer = json_array_get(peers, i);
        json_t *member = json_object_get(peer, metric->member);
        if (!metric->label)
            add_sample(page, metric, peer, NULL, member);
        else
            for (void *at = json_object_iter(member); at; at = json_object_iter_next(member, at))
                add_sample(page, metric, peer, json_object_iter_key(at), json_object_iter_value(at));
    }
}

void metrics_write(struct ibid_buffer *page, const char *status)
{
    json_t *node = json_loads(status, 0, NULL);
    const json_t *peers = json_object_get(node, "peers");

    add_family(page, "ibid_node_info", "gauge", "The node's name.");
    ibid_buffer_add(page, IBID_SPAN("ibid_node_info"));
    add_label(page, '{', "node", text_of(node, "node"));
    ibid_buffer_add(page, IBID_SPAN("} 1\n"));

    add_family(page, "ibid_peer_info", "gauge", "How the peer is reached.");
    for (size_t i = 0; i < json_array_size(peers); i++) {
        const json_t *peer = json_array_get(peers, i);
        begin_sample(page, "ibid_peer_info", peer);
        add_label(page, ',', "transport", text_of(peer, "transport"));
        add_label(page, ',', "mode", text_of(peer, "mode"));
        ibid_buffer_add(page, IBID_SPAN("} 1\n"));
    }
    for (size_t i = 0; i < IBID_COUNT_OF(peer_metrics); i++)
        add_peer_metric(page, &peer_metrics[i], peers);
    json_decref(node);
}
