#include "link/secrets.h"

#include "link/connection/connection.h"
#include "link/dialling.h"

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

void link_close_unadmitted(struct ibid_link *link)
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

static void on_secrets_changed(void *context)
{
    struct ibid_link *link = context;

    link->secret_turn = 0;
    /* A secret added here can reserve a name that is in use on another link. */
    IBID_LIST_EACH (each, &link->network->links, struct ibid_link, in_network)
        link_close_unadmitted(each);
    dialling_hurry(link);
}

static struct ibid_span secrets_path(const struct link_config *config)
{
    return ibid_span_of(config->secrets_dir ? config->secrets_dir : config->secret_file);
}

bool link_secrets_differ(const struct link_config *a, const struct link_config *b)
{
    return !ibid_span_equal(secrets_path(a), secrets_path(b)) || !a->secrets_dir != !b->secrets_dir;
}

void link_watch_secrets(struct ibid_link *link)
{
    link->secrets = secret_watch_new(ibid_link_loop(link), secrets_path(link->config).data,
                                     link->config->secrets_dir != NULL, on_secrets_changed, link);
}
