/* Whether the node can keep what it is given. */
#include "node/status.h"

#include <ibid/file.h>

static void add_problem(json_t *problems, const char *what, const char *why)
{
    struct ibid_buffer text = {0};

    ibid_buffer_printf(&text, "%s%s", what, why);
    json_array_append_new(problems, status_text(ibid_buffer_span(&text)));
    ibid_buffer_free(&text);
}

/* Returns whether it has refused a write. */
static bool add_trouble(json_t *problems, const char *what, const struct store_trouble *trouble)
{
    if (trouble->error.text[0])
        add_problem(problems, what, trouble->error.text);
    return trouble->has_refused;
}

json_t *status_of_health(const struct ibid_node *node)
{
    json_t *problems = json_array();
    struct ibid_error error;
    bool is_failing = add_trouble(problems, "queued writes cannot be kept: ", queues_trouble(node->queues));

    is_failing |=
        add_trouble(problems, "other nodes' queued writes must wait: ", queues_ledger_trouble(node->queues));
    if (!ibid_disk_has_room(node->config->state_dir, &error))
        add_problem(problems, "", error.text);
    if (ibid_timer_running(&node->service_retry))
        add_problem(problems, "a service cannot start: ", node->service_failure.text);
    const char *short_of_failing = json_array_size(problems) ? "degraded" : "ok";
    return json_pack("{ss so}", "state", is_failing ? "failing" : short_of_failing, "problems", problems);
}
