#include "node/status.h"

static bool is_first_to_use(const struct ibid_node *node, size_t link, const struct budget *budget)
{
    while (link--)
        if (budget_of(&node->budgets, &node->config->links[link]) == budget)
            return false;
    return true;
}

json_t *status_of_budgets(const struct ibid_node *node)
{
    static const char *const stages[] = {"ok", "warning", "no_bulk", "exhausted"};
    json_t *budgets = json_array();

    for (size_t i = 0; i < node->config->link_count; i++) {
        const struct link_config *link = &node->config->links[i];
        const struct budget *budget = budget_of(&node->budgets, link);
        if (!budget || !is_first_to_use(node, i, budget))
            continue;
        json_array_append_new(
            budgets,
            json_pack("{sI ss ss ss? sI sI ss ss ss}", "link", (json_int_t)i, "name", budget->name,
                      "transport", link->transport.type, "peer", link->peer, "limit",
                      (json_int_t)budget->allowance.limit, "used", (json_int_t)budget->meter.reading.used,
                      "period", period_name(budget->allowance.cycle.period), "renews_at",
                      renewal_spell(node->loop, budget->renews_at).text, "stage", stages[budget->stage]));
    }
    return budgets;
}
