#include "link/control/transport_events.h"

#include "link/control/dialling.h"
#include "link/control/failover.h"
#include "link/control/handshake.h"
#include "link/control/secrets.h"

#include <stdlib.h>

enum { MAX_UNPROVED = 2048 };

static struct link_connection *owner_of(struct ibid_connection *base)
{
    return IBID_OWNER(base, struct link_connection, base);
}

static const struct secret *find_secret(struct ibid_connection *base, const uint8_t id[SECRET_ID_SIZE])
{
    return keyring_find(&owner_of(base)->link->secrets->keyring, id, NULL);
}

static void receive(struct ibid_connection *base, struct ibid_span message)
{
    handshake_receive(owner_of(base), message);
}

static void on_ended(struct ibid_connection *base)
{
    struct link_connection *connection = owner_of(base);
    struct ibid_link *link = connection->link;
    const struct peer *peer = connection->peer;
    const enum standby_state state = connection->standby.state;

    link_connection_admit(connection);
    ibid_list_remove(&connection->in_link);
    failover_forget(connection);
    link->dials_over_budget = connection_cost(connection) >= EXHAUSTED_RANK;
    if (state == STANDBY_NONE) {
        link_complain(link, connection->base.remote, connection->base.why.text);
        link->secret_index++;
    } else if (state > STANDBY_IN_USE) {
        ibid_log(IBID_DEBUG, "lost a standby for %s over %s: %s", peer->name, link->settings->transport_name,
                 connection->base.why.text);
    }
    if (state == STANDBY_IN_USE) {
        ibid_log(IBID_INFO, "lost %s over %s: %s", peer->name, link->settings->transport_name,
                 base->why.text);
        dialling_after_loss(connection);
    } else {
        dialling_schedule(link, 0);
    }
    handshake_destroy(&connection->handshake);
    free(connection);
}

const struct connection_callbacks link_connection_callbacks = {
    .find_secret = find_secret, .receive = receive, .ended = on_ended};

/* Ends the link's own attempt to dial, whichever end has dialled. */
static struct ibid_connection *add_connection(void *context, void *channel, const char *remote,
                                              const struct secret *dialled_with)
{
    struct ibid_link *link = context;
    struct link_connection *connection = ibid_alloc(sizeof *connection);

    if (link->unproved_count == MAX_UNPROVED) {
        struct link_connection *oldest =
            IBID_LIST_FIRST(&link->unproved, struct link_connection, in_unproved);
        link_connection_admit(oldest);
        connection_close(&oldest->base, "more than %d connections have yet to prove a secret", MAX_UNPROVED);
    }
    connection->link = link;
    connection_init(&connection->base, &link->carrier, channel, remote, dialled_with,
                    link->settings->security == SECURITY_TLS);
    handshake_begin(connection);
    link->dialling = false;
    link->unproved_count++;
    ibid_list_append(&link->connections, &connection->in_link);
    ibid_list_append(&link->unproved, &connection->in_unproved);
    if (link->departing)
        connection_close(&connection->base, DEPARTED);
    return &connection->base;
}

struct ibid_connection *ibid_link_connected(struct ibid_link *link, void *channel, const char *remote)
{
    const struct secret *secret = link->settings->dials ? link_dial_secret(link) : NULL;

    if (!link->settings->dials || secret)
        return add_connection(link, channel, remote, secret);
    ibid_link_dial_failed(link, "the link has no secret");
    return NULL;
}

void ibid_link_received(struct ibid_link *link, struct ibid_span from, struct ibid_span packet)
{
    packet_layer_receive(link->packets, &link->secrets->keyring, from, packet);
}

static void on_unanswered(void *context)
{
    struct ibid_link *link = context;

    link->secret_index++;
    ibid_link_dial_failed(link, "no answer; it is out of reach, or does not share this link's secret");
}

static void on_unknown_secret(void *context, const char *remote)
{
    struct ibid_link *link = context;

    if (!link->settings->dials)
        link_complain(link, remote, "it dials with a secret that this link does not have");
}

static void count(void *context, size_t bytes)
{
    meter_count(((struct ibid_link *)context)->carrier.meter, bytes);
}

const struct packet_callbacks link_packet_callbacks = {.connected = add_connection,
                                                       .unanswered = on_unanswered,
                                                       .unknown_secret = on_unknown_secret,
                                                       .count = count,
                                                       .received = ibid_connection_received,
                                                       .writable = ibid_connection_writable,
                                                       .lost = ibid_connection_lost};
