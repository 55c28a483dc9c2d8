/* What the node has been doing: its costliest templates, and its services' activities. */
#include "node/status.h"
#include "../../plugins/queue/redact.h"

#include <stdlib.h>

enum { TEMPLATES_SHOWN = 40 };

static json_t *template_status(const struct template_cost *cost)
{
    json_t *whys = json_object();
    char *path = redact_tokens(ibid_span_of(cost->path));

    for (enum why_full why = 0; why < WHYS; why++)
        if (cost->whys[why])
            json_object_set_new(whys, why_full_name(why), json_integer((json_int_t)cost->whys[why]));
    json_t *status = json_pack(
        "{ss ss ss ss ss sI sI sI sI sI so}", "peer", cost->peer->name, "role",
        cost->role == ROLE_ASKER ? "asked" : "answered", "method", cost->method, "host", cost->host, "path",
        path, "bytes", (json_int_t)cost->bytes, "http_bytes", (json_int_t)cost->http_bytes, "same",
        (json_int_t)cost->verdicts[VERDICT_SAME], "diff", (json_int_t)cost->verdicts[VERDICT_DIFF], "full",
        (json_int_t)cost->verdicts[VERDICT_FULL], "full_reasons", whys);
    free(path);
    return status;
}

json_t *status_of_templates(const struct costs *costs)
{
    const struct template_cost *ranking[MAX_COSTS];
    const size_t count = costs_rank(costs, ranking);
    json_t *templates = json_array();

    for (size_t i = 0; i < count && i < TEMPLATES_SHOWN; i++)
        json_array_append_new(templates, template_status(ranking[i]));
    return templates;
}

struct ibid_report {
    json_t *activities;
};

void ibid_report_add(struct ibid_report *report, const struct ibid_activity *activity)
{
    const bool is_running = activity->state == IBID_ACTIVITY_RUNNING;
    const char *rest = activity->state == IBID_ACTIVITY_FAILED ? "failed" : "idle";

    json_array_append_new(
        report->activities,
        json_pack("{so ss so so so}", "name", status_text(ibid_span_of(activity->name)), "state",
                  is_running ? "running" : rest, "detail", status_text(ibid_span_of(activity->detail)),
                  "done", is_running ? json_integer((json_int_t)activity->done) : json_null(), "total",
                  is_running && activity->total ? json_integer((json_int_t)activity->total) : json_null()));
}

json_t *status_of_services(const struct ibid_node *node)
{
    json_t *services = json_array();

    for (size_t i = 0; i < node->config->service_count; i++) {
        const struct ibid_service *service = &node->config->services[i].plugin->service;
        struct ibid_report report = {json_array()};
        if (node->services[i] && service->report)
            service->report(node->services[i], &report);
        json_array_append_new(services,
                              json_pack("{ss so}", "type", service->name, "activities", report.activities));
    }
    return services;
}
