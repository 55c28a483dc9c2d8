#include "node/node.h"

#include "budget/logbook.h"
#include "link/link.h"
#include "link/session/ration.h"
#include "node/flaws.h"
#include "node/peers.h"
#include "node/reference_store.h"
#include "runtime/runtime.h"

#include <stdlib.h>

struct ibid_loop *ibid_node_loop(const struct ibid_node *node)
{
    return node->loop;
}

const char *ibid_node_name(const struct ibid_node *node)
{
    return node->first_config->node;
}

const char *ibid_node_state_dir(const struct ibid_node *node)
{
    return node->first_config->state_dir;
}

void ibid_node_ask(struct ibid_node *node, struct ibid_port *asker)
{
    router_ask(&node->router, asker, NULL, NULL);
}

void ibid_pipeline_ask(struct ibid_node *node, const struct ibid_pipeline *pipeline, const char *filter,
                       struct ibid_port *asker, const struct ibid_hop *hop)
{
    router_ask_after(&node->router, pipeline, filter, asker, hop);
}

static struct references *references_of(void *context, const char *name, enum role role)
{
    struct peer *peer = peer_get(context, name);
    return role == ROLE_ASKER ? &peer->asked : &peer->answered;
}

static void restore_references(struct ibid_node *node)
{
    struct ibid_buffer secrets = {0};

    IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network) {
        const struct keyring *keyring = &link->secrets->keyring;
        ibid_buffer_add(&secrets, ibid_span(keyring->secrets, keyring->count * sizeof *keyring->secrets));
    }
    struct keyring all = {(struct secret *)secrets.data, secrets.size / sizeof *all.secrets};
    archive_restore(&node->archive, &all, references_of, &node->network);
    keyring_free(&all);
}

static bool open_all(struct ibid_node *node, struct ibid_error *error)
{
    struct config *config = node->config;
    void *key_owners[MAX_KEY_OWNERS];

    config_warn_of_flaws(config);
    if (!logbook_check_version(config->state_dir, error))
        return false;
    if (!reference_store_open(&node->store, config, error))
        return config_blame(config, &config->store, error);
    if (!key_services_prepare(node, config, key_owners, error) ||
        !(node->router.routing = router_prepare(&node->router, config, key_owners, error)))
        return false;
    budgets_configure(&node->budgets, config);
    for (size_t i = 0; i < config->link_count; i++)
        if (!link_open(&node->network, config, &config->links[i], error))
            return false;
    links_rank(&node->network);
    restore_references(node);
    key_services_commit(&node->key_services, config);
    for (size_t i = 0; i < config->service_count; i++) {
        node->tenures[i] = (struct tenure){config_hold(config), &config->services[i]};
        if (!service_start_or_postpone(node, i, error))
            return false;
    }
    return true;
}

struct ibid_node *node_start(struct ibid_loop *loop, struct config *config, bool *started,
                             struct ibid_error *error)
{
    struct ibid_node *node = ibid_alloc(sizeof *node);

    node->loop = node->store.loop = loop;
    node->config = config_hold(config);
    node->services = ibid_alloc(config->service_count * sizeof *node->services);
    node->tenures = ibid_alloc(config->service_count * sizeof *node->tenures);
    node->first_config = config_hold(config);
    reloads_init(node);
    archive_init(&node->archive, &node->store, &node->reloads.handlers, config->references.max_size,
                 archive_pace_of(config));
    network_init(&node->network, loop, config, &node->archive.pool, peers_answer, node);
    budgets_open(&node->budgets, loop, config->state_dir, ration_review, &node->network);
    node->network.budgets = &node->budgets;
    router_init(&node->router, node, &node->network);
    amendments_init(&node->amendments, &node->network, &node->router.desks);
    services_init(node);
    peers_watch(node);
    *started = open_all(node, error);
    return node;
}

void node_drain(struct ibid_node *node)
{
    ibid_timer_stop(&node->service_retry);
    router_drain(&node->router);
    reloads_drain(&node->reloads);
    EACH_RUNNING_SERVICE (service, node)
        if (service.plugin->drain)
            service.plugin->drain(service.state);
}

bool node_is_drained(const struct ibid_node *node)
{
    if (!routing_is_drained(node->router.routing) || node->network.answers_under_way ||
        !ibid_list_empty(&node->reloads.leavers))
        return false;
    EACH_RUNNING_SERVICE (service, node)
        if (service.plugin->is_drained && !service.plugin->is_drained(service.state))
            return false;
    IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network)
        if (!link_is_drained(link))
            return false;
    return true;
}

void node_stop(struct ibid_node *node)
{
    ibid_timer_stop(&node->service_retry);
    key_services_stop(&node->key_services);
    router_abort_all(&node->router);
    ibid_list_remove(&node->watcher.in_network);
    reloads_stop(&node->reloads);
    for (size_t i = 0; i < node->config->service_count; i++) {
        if (node->services[i])
            node->config->services[i].plugin->service.stop(node->services[i]);
        node->services[i] = NULL;
    }
    IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network)
        link_close(link);
    loop_settle(node->loop);
    router_close(&node->router);
    budgets_stop(&node->budgets);
    archive_hurry(&node->archive);
}

bool node_is_stopped(const struct ibid_node *node)
{
    const struct ibid_loop *loop = node->loop;
    /* Whatever is due may yet hand a worker something of the node's. */
    const bool has_due = !ibid_list_empty(&loop->tasks) || loop_deadline(loop) <= loop->now;

    return archive_is_idle(&node->archive) && !node->budgets.saving && !loop->unfinished_work && !has_due;
}

void node_free(struct ibid_node *node)
{
    key_services_free(&node->key_services);
    network_destroy(&node->network);
    budgets_free(&node->budgets);
    archive_destroy(&node->archive);
    store_close(&node->store);
    for (size_t i = 0; i < node->config->service_count; i++)
        config_release(node->tenures[i].config);
    reloads_destroy(&node->reloads);
    config_release(node->first_config);
    config_release(node->config);
    free(node->tenures);
    free(node->services);
    free(node);
}
