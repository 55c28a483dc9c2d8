#include "link/link.h"

#include "base/hash.h"
#include "link/packet/layer.h"
#include "link/session/session.h"
#include "loop/loop.h"
#include "net/listener.h"

#include <stdlib.h>
#include <sys/param.h>

#define FIRST_BACKOFF (100 * IBID_MILLISECOND)
/* A connection that lasted this long earns a quick redial. */
#define STEADY_AFTER (5 * IBID_SECOND)
/* What a link gives each better one, at start and when the peer is lost. */
#define HEAD_START (2 * IBID_SECOND)
/* Handshakes cost bytes, so with no budget left those that lead nowhere grow this rare. */
#define THRIFTY_BACKOFF (900 * IBID_SECOND)
#define THRIFTY_STEADY_AFTER (120 * IBID_SECOND)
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
    const uint64_t complaint = hash_span(0, ibid_span_of(why));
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

static uint64_t longest_backoff(const struct ibid_link *link)
{
    return MAX(link->config->redial_max, link->dials_in_debt ? THRIFTY_BACKOFF : 0);
}

/* The pause is partly random, so that a fleet does not come back all at once. */
static void schedule_dial(struct ibid_link *link, uint64_t head_start)
{
    if (!link->config->dials || link->departing || link->dialling || ibid_timer_running(&link->redial))
        return;
    const uint64_t pause = MAX(FIRST_BACKOFF, MIN(link->backoff, longest_backoff(link)));
    ibid_timer_start(&link->redial, head_start + pause / 2 + loop_random(ibid_link_loop(link)) % (pause / 2));
    link->backoff = pause + pause / 2;
}

unsigned link_rank(const struct ibid_link *link)
{
    return link->rank + (budget_stage(link->budget) == BUDGET_EXHAUSTED ? EXHAUSTED_RANK : 0);
}

void links_reconsider(const struct peer *peer)
{
    IBID_LIST_EACH (link, &peer->network->links, struct ibid_link, in_network) {
        if (!link->config->dials || strcmp(link->config->peer, peer->name) != 0 ||
            !ibid_list_empty(&link->connections))
            continue;
        link->no_better_than = 0;
        if (link->dials_in_debt && link_rank(link) < EXHAUSTED_RANK) {
            link->dials_in_debt = false;
            ibid_timer_stop(&link->redial);
        }
        schedule_dial(link, 0);
    }
}

static bool may_improve(const struct ibid_link *link, const struct peer *peer)
{
    return !peer->session || (link_rank(link) < failover_cost(peer->session->connection) &&
                              link->no_better_than != peer->sessions);
}

static void dial(void *context)
{
    struct ibid_link *link = context;
    const struct peer *peer = peer_get(link->network, link->config->peer);

    if (!may_improve(link, peer) || !ibid_list_empty(&link->connections))
        return;
    if (peer_is_moving(peer)) {
        schedule_dial(link, 0);
        return;
    }
    link->dialling = true;
    if (link_dial_secret(link))
        link->transport->dial(link->state);
    else
        ibid_link_dial_failed(link, "the link has no secret");
}

void ibid_link_dial_failed(struct ibid_link *link, const char *why)
{
    link->dialling = link->dials_in_debt = false;
    link_complain(link, NULL, why);
    schedule_dial(link, 0);
}

const struct secret *link_dial_secret(const struct ibid_link *link)
{
    const struct keyring *keyring = &link->secrets->keyring;

    for (size_t i = 0; i < keyring->count; i++) {
        const struct secret *secret = &keyring->secrets[(link->secret_turn + i) % keyring->count];
        if (secret_admits(secret, link->config->peer))
            return secret;
    }
    return NULL;
}

static bool reserves(const struct ibid_link *link, const char *name)
{
    const struct keyring *keyring = &link->secrets->keyring;

    if (link->departing)
        return false;
    if (link->config->peer)
        return strcmp(link->config->peer, name) == 0;
    for (size_t i = 0; i < keyring->count; i++)
        if (strcmp(keyring->secrets[i].owner, name) == 0)
            return true;
    return false;
}

bool link_admits(const struct ibid_link *link, const struct secret *secret, const char *name)
{
    bool reserved = false;

    IBID_LIST_EACH (other, &link->network->links, struct ibid_link, in_network) {
        if (!reserves(other, name))
            continue;
        if (keyring_find(&other->secrets->keyring, secret->id, name))
            return true;
        reserved = true;
    }
    return !reserved;
}

/* Counts those before `end`, or all if that is NULL. */
static unsigned count_links_to(const struct network *network, const char *name, const struct ibid_link *end)
{
    unsigned count = 0;

    IBID_LIST_EACH (link, &network->links, struct ibid_link, in_network) {
        if (link == end)
            break;
        count += !link->departing && (!link->config->peer || strcmp(link->config->peer, name) == 0);
    }
    return count;
}

unsigned link_count_to(const struct peer *peer)
{
    return count_links_to(peer->network, peer->name, NULL);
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
        schedule_dial(link, 0);
        return;
    }
    ibid_log(IBID_INFO, "lost %s over %s: %s", peer->name, link->config->transport.type,
             connection->why.text);
    const bool was_steady = ibid_loop_now(ibid_link_loop(link)) - connection->began_at >=
                            (link->dials_in_debt ? THRIFTY_STEADY_AFTER : STEADY_AFTER);
    IBID_LIST_EACH (other, &link->network->links, struct ibid_link, in_network) {
        if (!other->config->peer || strcmp(other->config->peer, peer->name) != 0)
            continue;
        if (was_steady)
            other->backoff = FIRST_BACKOFF;
        schedule_dial(other, (other->rank - MIN(other->rank, failover_cost(connection))) * HEAD_START);
    }
}

static void close_unadmitted(struct ibid_link *link)
{
    IBID_LIST_EACH (connection, &link->connections, struct ibid_connection, in_link) {
        if (!connection->peer)
            continue;
        if (!keyring_find(&link->secrets->keyring, connection->secret.id, connection->peer->name))
            connection_close(connection, "its secret was removed");
        else if (!link_admits(link, &connection->secret, connection->peer->name))
            connection_close(connection, "its name now belongs to another secret");
    }
}

static void cut_pause_short(struct ibid_link *link)
{
    if (ibid_timer_running(&link->redial))
        ibid_timer_start(&link->redial, link->backoff = FIRST_BACKOFF);
}

static void on_secrets_changed(void *context)
{
    struct ibid_link *link = context;

    link->secret_turn = 0;
    /* A secret added here can reserve a name that is in use on another link. */
    IBID_LIST_EACH (each, &link->network->links, struct ibid_link, in_network)
        close_unadmitted(each);
    cut_pause_short(link);
}

static struct ibid_span secrets_path(const struct link_config *config)
{
    return ibid_span_of(config->secrets_dir ? config->secrets_dir : config->secret_file);
}

static void watch_secrets(struct ibid_link *link)
{
    link->secrets = secret_watch_new(ibid_link_loop(link), secrets_path(link->config).data,
                                     link->config->secrets_dir != NULL, on_secrets_changed, link);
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
                                                : &config->transport.plugin->transport,
                               .backoff = FIRST_BACKOFF};
    ibid_list_init(&link->connections);
    ibid_list_init(&link->strangers);
    ibid_timer_init(&link->redial, network->loop, dial, link);
    watch_secrets(link);
    listeners_assign(config);
    link->state = link->transport->open(link, config->transport.settings, error);
    listeners_assign(NULL);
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
    const unsigned place =
        config->dials ? MIN(count_links_to(link->network, config->peer, link), EXHAUSTED_RANK - 1) : 0;
    struct peer *peer = config->peer ? peer_get(link->network, config->peer) : NULL;

    if (peer && !peer->link)
        peer->link = config;
    link->no_better_than = 0;
    /* The two ends must agree on what a standby costs. */
    if (link->rank != place)
        close_all_but_sessions(link, "the order of the links has changed");
    if (config->dials && !link->dialling &&
        (!link->ranked || link->rank != place || !ibid_timer_running(&link->redial)))
        ibid_timer_start(&link->redial, place * HEAD_START);
    link->rank = place;
    link->ranked = true;
}

void links_rank(struct network *network)
{
    IBID_LIST_EACH (link, &network->links, struct ibid_link, in_network) {
        if (!link->departing) {
            link->budget = budget_of(network->budgets, link->config);
            rank(link);
        }
        close_unadmitted(link);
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
    const bool has_other_secrets = !ibid_span_equal(secrets_path(link->config), secrets_path(config)) ||
                                   !link->config->secrets_dir != !config->secrets_dir;

    repoint_peers(link, config);
    link->config = config;
    if (has_other_secrets || link->backoff > config->redial_max)
        cut_pause_short(link);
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
        watch_secrets(link);
        link->secret_turn = 0;
    }
}

void link_depart(struct ibid_link *link)
{
    link->departing = true;
    listeners_shut(link->opened_as);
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
