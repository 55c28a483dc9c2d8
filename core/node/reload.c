/* All that is new is opened beside what runs, and only then does anything old go. The exception is a service
 * that cannot overlap with its successor: it is stopped late, and started again if the reload fails. */
#include "config/options.h"
#include "link/session/session.h"
#include "node/flaws.h"
#include "node/peers.h"
#include "runtime/runtime.h"

#include <stdlib.h>

/* For workers to let go of what a stopped service had open. */
#define LONGEST_PAUSE (3 * IBID_SECOND)

struct change {
    struct ibid_node *node;
    struct config *config; /* the new one */
    void (*turn)(struct ibid_loop *loop);
    struct ibid_error *error;
    struct routing *routing;

    /* One for each entry of the new config. Those that belong to another generation are being kept. */
    struct ibid_link **links;
    void **services;
    struct tenure *tenures;
};

static bool refuse_key(const struct change *change, const char *key)
{
    return ibid_fail(change->error,
                     "%s:%u: \"%s\" cannot change while the node runs; put it back, or restart the node",
                     change->config->file, tree_line_of(change->config->root, key), key);
}

/* A label leaves paths out, so the handler that the node has would go on standing for the changed one. */
static bool can_have_handlers(const struct change *change)
{
    const struct config *config = change->config;
    const struct handler_list *enrolled = &change->node->reloads.handlers;
    const unsigned line = tree_line_of(config->root, "pipelines");
    size_t count = enrolled->count;

    for (size_t i = 0; i < config->handlers.count; i++) {
        const struct handler *handler = config->handlers.items[i];
        const struct handler *old = handlers_find(enrolled, handler->label);
        if (old && !options_equal(&old->plugin->options, old->settings, handler->settings))
            return ibid_fail(change->error,
                             "%s:%u: a path of the %s handler cannot change while the node runs; "
                             "put it back, or restart the node",
                             config->file, line, old->plugin->name);
        count += !old;
    }
    return count <= MAX_HANDLERS ||
           ibid_fail(change->error,
                     "%s:%u: a node can have %d different handlers between one restart and the next",
                     config->file, line, MAX_HANDLERS);
}

static bool is_possible(const struct change *change)
{
    const struct config *old = change->node->config, *config = change->config;

    if (strcmp(old->node, config->node) != 0)
        return refuse_key(change, "node");
    if (strcmp(old->state_dir, config->state_dir) != 0)
        return refuse_key(change, "state_dir");
    if (!plugin_uses_equal(&old->store, &config->store))
        return refuse_key(change, "store");
    return can_have_handlers(change);
}

static bool has_link(const struct change *change, const struct ibid_link *link)
{
    for (size_t i = 0; i < change->config->link_count; i++)
        if (change->links[i] == link)
            return true;
    return false;
}

static bool has_tenure(const struct change *change, const struct tenure *tenure)
{
    for (size_t i = 0; i < change->config->service_count; i++)
        if (change->tenures[i].use == tenure->use)
            return true;
    return false;
}

static void find_what_stays(struct change *change)
{
    const struct ibid_node *node = change->node;
    struct config *config = change->config;

    for (size_t i = 0; i < config->link_count; i++)
        IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network)
            if (!change->links[i] && link_can_become(link, &config->links[i]) && !has_link(change, link))
                change->links[i] = link;
    for (size_t i = 0; i < config->service_count; i++) {
        change->tenures[i] = (struct tenure){config, &config->services[i]};
        for (size_t old = 0; old < node->config->service_count && !change->services[i]; old++) {
            const struct tenure *tenure = &node->tenures[old];
            if (node->services[old] && plugin_uses_equal(tenure->use, &config->services[i]) &&
                !has_tenure(change, tenure)) {
                change->tenures[i] = *tenure;
                change->services[i] = node->services[old];
            }
        }
    }
}

static bool is_new_service(const struct change *change, size_t index)
{
    return change->tenures[index].config == change->config;
}

static bool has_successor(const struct change *change, const union plugin *plugin)
{
    for (size_t i = 0; i < change->config->service_count; i++)
        if (is_new_service(change, i) && change->tenures[i].use->plugin == plugin)
            return true;
    return false;
}

static void offer_addresses(const struct change *change, bool offered)
{
    const struct ibid_node *node = change->node;

    IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network)
        if (!has_link(change, link))
            listeners_offer(node->loop, link->opened_as, offered);
    for (size_t i = 0; i < node->config->service_count; i++)
        if (!has_tenure(change, &node->tenures[i]))
            listeners_offer(node->loop, node->tenures[i].use, offered);
}

static bool sends_packets(const struct link_config *link)
{
    return link->transport.plugin->transport.send != NULL;
}

static bool open_links(struct change *change, bool of_packets)
{
    struct config *config = change->config;

    for (size_t i = 0; i < config->link_count; i++)
        if (!change->links[i] && sends_packets(&config->links[i]) == of_packets &&
            !(change->links[i] = link_open(&change->node->network, config, &config->links[i], change->error)))
            return false;
    return true;
}

static bool start_services(struct change *change, bool overlapping)
{
    for (size_t i = 0; i < change->config->service_count; i++)
        if (!change->services[i] && change->tenures[i].use->plugin->service.may_overlap == overlapping &&
            !(change->services[i] = tenure_start(&change->tenures[i], change->node, change->error)))
            return false;
    return true;
}

static void only_wake(void *context)
{
    (void)context;
}

static void let_workers_finish(const struct change *change)
{
    struct ibid_loop *loop = change->node->loop;
    struct ibid_timer limit;

    ibid_timer_init(&limit, loop, only_wake, NULL);
    ibid_timer_start(&limit, LONGEST_PAUSE);
    for (loop_settle(loop); loop->unfinished_work && ibid_timer_running(&limit); loop_settle(loop))
        change->turn(loop);
    ibid_timer_stop(&limit);
}

static bool is_in_the_way(const struct change *change, const struct tenure *old)
{
    return !old->use->plugin->service.may_overlap && !has_tenure(change, old) &&
           has_successor(change, old->use->plugin);
}

static bool replace_services_that_cannot_overlap(struct change *change)
{
    struct ibid_node *node = change->node;
    bool is_wanted = false;

    for (size_t i = 0; i < change->config->service_count; i++) {
        if (!change->services[i]) {
            reloads_hurry(&node->reloads, change->tenures[i].use->plugin);
            is_wanted = true;
        }
    }
    for (size_t i = 0; i < node->config->service_count; i++) {
        if (node->services[i] && is_in_the_way(change, &node->tenures[i])) {
            node->tenures[i].use->plugin->service.stop(node->services[i]);
            node->services[i] = NULL;
        }
    }
    if (is_wanted)
        let_workers_finish(change);
    return start_services(change, false);
}

/* A packet link comes last, since it cannot share its line with the old one while the loop runs. */
static bool open_what_is_new(struct change *change)
{
    struct ibid_node *node = change->node;
    void *key_owners[MAX_KEY_OWNERS];

    return key_services_prepare(node, change->config, key_owners, change->error) &&
           (change->routing = router_prepare(&node->router, change->config, key_owners, change->error)) &&
           start_services(change, true) && open_links(change, false) &&
           replace_services_that_cannot_overlap(change) && open_links(change, true);
}

static void turn_back(const struct change *change)
{
    struct ibid_node *node = change->node;

    routing_release(change->routing);
    for (size_t i = 0; i < change->config->link_count; i++)
        if (change->links[i] && change->links[i]->opened_in == change->config)
            link_close(change->links[i]);
    for (size_t i = 0; i < change->config->service_count; i++)
        if (change->services[i] && is_new_service(change, i))
            change->tenures[i].use->plugin->service.stop(change->services[i]);
    for (size_t i = 0; i < node->config->service_count; i++) {
        if (node->services[i])
            continue;
        let_workers_finish(change);
        if ((node->services[i] = tenure_start(&node->tenures[i], node, &node->service_failure)))
            peers_introduce(node, &node->tenures[i].use->plugin->service, node->services[i]);
        else
            ibid_log(IBID_ERROR, "a service stays stopped until it can start again: %s",
                     node->service_failure.text);
    }
}

/* Leaves the network's links in the config's order, followed by those that are departing. */
static void switch_links(const struct change *change)
{
    struct ibid_node *node = change->node;
    struct config *config = change->config;
    struct ibid_list departing;

    ibid_list_init(&departing);
    IBID_LIST_EACH (link, &node->network.links, struct ibid_link, in_network) {
        if (has_link(change, link))
            continue;
        if (!link->departing)
            reloads_see_off_link(&node->reloads, link, config->drain_timeout);
        ibid_list_append(&departing, &link->in_network);
    }
    for (size_t i = 0; i < config->link_count; i++) {
        if (change->links[i]->generation != config)
            link_become(change->links[i], config, &config->links[i]);
        ibid_list_append(&node->network.links, &change->links[i]->in_network);
    }
    IBID_LIST_EACH (link, &departing, struct ibid_link, in_network)
        ibid_list_append(&node->network.links, &link->in_network);
    for (size_t i = 0; i < config->link_count; i++)
        if (change->links[i]->opened_in == config && sends_packets(&config->links[i]))
            reloads_hurry(&node->reloads, config->links[i].transport.plugin);
    links_rank(&node->network);
}

/* The clients of a service that has only changed may take as long as they like. */
static void see_off_services(const struct change *change)
{
    struct ibid_node *node = change->node;

    for (size_t i = 0; i < node->config->service_count; i++) {
        const struct tenure *old = &node->tenures[i];
        if (has_tenure(change, old))
            continue;
        if (node->services[i])
            reloads_see_off_service(&node->reloads, *old, node->services[i],
                                    has_successor(change, old->use->plugin) ? NEVER
                                                                            : change->config->drain_timeout);
        else
            config_release(old->config);
    }
}

static void switch_services(struct change *change)
{
    struct ibid_node *node = change->node;

    free((void *)node->services);
    free(node->tenures);
    node->services = change->services;
    node->tenures = change->tenures;
    for (size_t i = 0; i < change->config->service_count; i++) {
        const struct plugin_use *use = node->tenures[i].use;
        if (is_new_service(change, i)) {
            config_hold(change->config);
            peers_introduce(node, &node->tenures[i].use->plugin->service, node->services[i]);
        } else if (use->plugin->service.refresh) {
            use->plugin->service.refresh(node->services[i], use->settings);
        }
    }
    change->services = NULL;
    change->tenures = NULL;
}

static void enrol_handlers(const struct change *change)
{
    struct reloads *reloads = &change->node->reloads;
    const struct handler_list *handlers = &change->config->handlers;

    for (size_t i = 0; i < handlers->count; i++) {
        if (!handlers_find(&reloads->handlers, handlers->items[i]->label)) {
            reloads->handler_homes[reloads->handlers.count] = config_hold(change->config);
            reloads->handlers.items[reloads->handlers.count++] = handlers->items[i];
        }
    }
}

/* Nothing here can fail. */
static void commit(struct change *change)
{
    struct ibid_node *node = change->node;
    struct config *old = node->config, *config = change->config;

    config_warn_of_flaws(config);
    see_off_services(change);
    node->network.config = node->config = config_hold(config);
    node->archive.pool.limit = config->references.max_size;
    node->archive.pace = archive_pace_of(config);
    enrol_handlers(change);
    reloads_see_off_routing(&node->reloads, node->router.routing);
    router_reroute(&node->router, change->routing);
    switch_services(change);
    budgets_configure(&node->budgets, config);
    switch_links(change);
    if (!ibid_list_empty(&node->budgets.all))
        ration_review(&node->network, NULL);
    key_services_commit(&node->key_services, config);
    IBID_LIST_EACH (peer, &node->network.peers, struct peer, in_network)
        ibid_task_post(&peer->review);
    node->reloads.generation++;
    node->reloads.loaded_at = ibid_loop_date(node->loop);
    config_release(old);
}

static bool apply(struct change *change)
{
    const struct config *config = change->config;

    change->links = ibid_alloc(config->link_count * sizeof(struct ibid_link *));
    change->services = ibid_alloc(config->service_count * sizeof *change->services);
    change->tenures = ibid_alloc(config->service_count * sizeof *change->tenures);
    ibid_timer_stop(&change->node->service_retry);
    find_what_stays(change);
    listeners_hold_new(change->node->loop, true);
    offer_addresses(change, true);
    const bool opened = open_what_is_new(change);
    offer_addresses(change, false);
    if (opened)
        commit(change);
    else
        turn_back(change);
    listeners_hold_new(change->node->loop, false);
    services_retry_later(change->node);
    free((void *)change->links);
    free((void *)change->services);
    free(change->tenures);
    return opened;
}

bool node_reload(struct ibid_node *node, void (*turn)(struct ibid_loop *loop))
{
    struct ibid_error error;
    struct change change = {
        .node = node, .config = config_read(node->config->file, &error), .turn = turn, .error = &error};
    const bool applied = change.config && is_possible(&change) && apply(&change);

    node->reloads.refusal = applied ? (struct ibid_error){0} : error;
    config_release(change.config);
    return applied;
}
