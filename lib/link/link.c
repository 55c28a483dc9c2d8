#include "link/link.h"

#include "link/dialling.h"
#include "link/secrets.h"
#include "link/session/session.h"
#include "packets/layer.h"
#include "runtime/runtime.h"

#include <ibid/hash.h>
#include <stdlib.h>
#include <sys/param.h>

#define COMPLAINT_INTERVAL (600 * IBID_SECOND)
#define DEPARTED "its link was changed or removed"
enum { MAX_STRANGERS = 2048, MOST_COMPLAINTS_IN_INTERVAL = 100 };

struct ibid_loop *ibid_link_loop(const struct ibid_link *link)
{
    return link->network->loop;
}

const char *ibid_link_node(const struct ibid_link *link)
{
    return link->opened_in->node;
}

const char *ibid_link_peer(const struct ibid_link *link)
{
    return link->opened_as->peer;
}

/* A stranger can be refused in new words each time, and must not fill the disk with them. */
static bool may_complain(struct ibid_link *link, uint64_t now)
{
    if (!link->complaints || now - link->complaining_since >= COMPLAINT_INTERVAL) {
        link->complaints = 0;
        link->complaining_since = now;
    }
    return link->complaints++ < MOST_COMPLAINTS_IN_INTERVAL;
}

/* A link that is down for a month fails the same way for a month, so it says so only now and then. */
void link_complain(struct ibid_link *link, const char *remote, const char *why)
{
    const uint64_t complaint = ibid_hash_span(0, ibid_span_of(why));
    const uint64_t now = ibid_loop_now(ibid_link_loop(link));
    const bool repeated = complaint == link->complaint && now - link->complained_at < COMPLAINT_INTERVAL;

    ibid_log(repeated || !may_complain(link, now) ? IBID_DEBUG : IBID_WARNING, "%s %s over %s: %s",
             link->config->dials ? "cannot reach" : "refused",
             link->config->dials ? link->config->peer : remote, link->config->transport.type, why);
    if (!repeated) {
        link->complaint = complaint;
        link->complained_at = now;
    }
}

bool link_is_drained(const struct ibid_link *link)
{
    if (link->transport == &packet_layer)
        return packet_layer_is_drained(link->state);
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link)
        if (connection->session && !connection->closed && !link->transport->credit(connection->channel))
            return false;
    return true;
}

static void admit(struct ibid_connection *connection)
{
    if (!ibid_list_empty(&connection->as_stranger))
        connection->link->stranger_count--;
    ibid_list_remove(&connection->as_stranger);
}

struct ibid_connection *ibid_link_connected(struct ibid_link *link, void *channel, const char *remote)
{
    const struct secret *secret = link->config->dials ? link_dial_secret(link) : NULL;

    if (!link->config->dials || secret)
        return link_add_connection(link, channel, remote, secret);
    ibid_link_dial_failed(link, "the link has no secret");
    return NULL;
}

struct ibid_connection *link_add_connection(struct ibid_link *link, void *channel, const char *remote,
                                            const struct secret *dialled_with)
{
    if (link->stranger_count == MAX_STRANGERS) {
        struct ibid_connection *oldest =
            IBID_LIST_FIRST(&link->strangers, struct ibid_connection, as_stranger);
        admit(oldest);
        connection_close(oldest, "more than %d connections have yet to prove a secret", MAX_STRANGERS);
    }
    struct ibid_connection *connection = connection_new(link, channel, remote, dialled_with);
    link->dialling = false;
    link->stranger_count++;
    ibid_list_append(&link->connections, &connection->in_link);
    ibid_list_append(&link->strangers, &connection->as_stranger);
    if (link->departing)
        connection_close(connection, DEPARTED);
    return connection;
}

void link_connection_proved(struct ibid_connection *connection)
{
    admit(connection);
}

void link_connection_established(struct ibid_connection *connection)
{
    connection->link->complaint = 0;
    ibid_log(IBID_INFO, "%s is up, over %s with %s", connection->peer->name,
             connection->link->config->transport.type, connection->remote);
}

void link_connection_ended(struct ibid_connection *connection)
{
    struct ibid_link *link = connection->link;
    const struct peer *peer = connection->peer;
    const enum standing standing = connection->handshake.standby.standing;

    admit(connection);
    ibid_list_remove(&connection->in_link);
    failover_forget(connection);
    link->dials_in_debt = failover_cost(connection) >= EXHAUSTED_RANK;
    if (standing == STANDING_NONE) {
        link_complain(link, connection->remote, connection->why.text);
        link->secret_turn++;
    } else if (standing > STANDING_IN_USE) {
        ibid_log(IBID_DEBUG, "lost a standby for %s over %s: %s", peer->name, link->config->transport.type,
                 connection->why.text);
    }
    if (standing != STANDING_IN_USE) {
        dialling_schedule(link, 0);
        return;
    }
    ibid_log(IBID_INFO, "lost %s over %s: %s", peer->name, link->config->transport.type,
             connection->why.text);
    dialling_after_loss(connection);
}

struct ibid_link *link_open(struct network *network, struct config *generation,
                            const struct link_config *config, struct ibid_error *error)
{
    struct ibid_link *link = ibid_alloc(sizeof *link);

    *link = (struct ibid_link){.network = network,
                               .config = config,
                               .generation = config_hold(generation),
                               .opened_as = config,
                               .opened_in = config_hold(generation),
                               .transport = config->transport.plugin->transport.send
                                                ? &packet_layer
                                                : &config->transport.plugin->transport};
    ibid_list_init(&link->connections);
    ibid_list_init(&link->strangers);
    dialling_init(link);
    link_watch_secrets(link);
    listeners_assign(network->loop, config);
    link->state = link->transport->open(link, config->transport.settings, error);
    listeners_assign(network->loop, NULL);
    if (!link->state) {
        config_blame(generation, &config->transport, error);
        link_close(link);
        return NULL;
    }
    ibid_list_append(&network->links, &link->in_network);
    return link;
}

static void close_all_but_sessions(struct ibid_link *link, const char *why)
{
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link)
        if (!connection->session)
            connection_close(connection, "%s", why);
}

static void rank(struct ibid_link *link)
{
    const struct link_config *config = link->config;
    const unsigned place = link_place(link);
    struct peer *peer = config->peer ? peer_get(link->network, config->peer) : NULL;

    if (peer && !peer->link)
        peer->link = config;
    /* The two ends must agree on what a standby costs. */
    if (link->rank != place)
        close_all_but_sessions(link, "the order of the links has changed");
    dialling_set_rank(link, place);
}

void links_rank(struct network *network)
{
    IBID_LIST_EACH (link, &network->links, struct ibid_link, in_network) {
        if (!link->departing) {
            link->budget = budget_of(network->budgets, link->config);
            rank(link);
        }
        link_close_unadmitted(link);
    }
}

bool link_can_become(const struct ibid_link *link, const struct link_config *config)
{
    const struct link_config *old = link->config;

    return !link->departing && plugin_uses_equal(&old->transport, &config->transport) &&
           ibid_span_equal(ibid_span_of(old->peer), ibid_span_of(config->peer)) &&
           old->security == config->security && old->wire == config->wire && old->bulk == config->bulk;
}

static const struct link_config *first_naming(const struct peer *peer)
{
    IBID_LIST_EACH (link, &peer->network->links, struct ibid_link, in_network)
        if (link->ranked && ibid_span_is(ibid_span_of(link->config->peer), peer->name))
            return link->config;
    return NULL;
}

/* Peers remember their last link for the status. `config` is NULL if the link has closed. */
static void repoint_peers(const struct ibid_link *link, const struct link_config *config)
{
    IBID_LIST_EACH (peer, &link->network->peers, struct peer, in_network)
        if (peer->link == link->config)
            peer->link = config ? config : first_naming(peer);
}

void link_become(struct ibid_link *link, struct config *generation, const struct link_config *config)
{
    const bool has_other_secrets = link_secrets_differ(link->config, config);

    repoint_peers(link, config);
    link->config = config;
    if (has_other_secrets || link->backoff > config->redial_max)
        dialling_hurry(link);
    link->backoff = MIN(link->backoff, config->redial_max);
    config_release(link->generation);
    link->generation = config_hold(generation);
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link) {
        if (connection->session) {
            connection->session->config = config;
            pulse_rearm(connection->session);
        }
    }
    if (has_other_secrets) {
        secret_watch_free(link->secrets);
        link_watch_secrets(link);
        link->secret_turn = 0;
    }
}

void link_depart(struct ibid_link *link)
{
    link->departing = true;
    listeners_shut(ibid_link_loop(link), link->opened_as);
    ibid_timer_stop(&link->redial);
    close_all_but_sessions(link, DEPARTED);
}

bool link_is_idle(const struct ibid_link *link)
{
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link) {
        const struct session *session = connection->session;
        if (session && (session_is_asking(session) || !ibid_list_empty(&session->answerer.answers) ||
                        !ibid_list_empty(&session->streams.all)))
            return false;
    }
    return link_is_drained(link);
}

void link_close(struct ibid_link *link)
{
    ibid_list_remove(&link->in_network);
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link) {
        connection_close(connection, "%s", link->departing ? DEPARTED : "this node is stopping");
        connection_reap(connection);
    }
    ibid_timer_stop(&link->redial);
    if (link->state)
        link->transport->close(link->state);
    secret_watch_free(link->secrets);
    repoint_peers(link, NULL);
    config_release(link->generation);
    config_release(link->opened_in);
    free(link);
}
