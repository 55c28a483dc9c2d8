#include "connect.h"

#include <ibid/loop.h>
#include <stdlib.h>

enum { UNANSWERED_PINGS = 2 };

struct plan {
    struct server server;
    char *credentials_file;
    char *ca_file;
    char *cert_file;
    char *key_file;
    int64_t timeout_ms;
    int64_t ping_ms;
    bool has_no_echo;
};

struct plan *plan_new(const struct ibid_nats_settings *settings, const struct server *server,
                      bool has_no_echo)
{
    struct plan *plan = ibid_alloc(sizeof *plan);

    *plan = (struct plan){
        .server = *server,
        .credentials_file = copy_or_null(settings->credentials_file),
        .ca_file = copy_or_null(settings->ca_file),
        .cert_file = copy_or_null(settings->cert_file),
        .key_file = copy_or_null(settings->key_file),
        .timeout_ms = (int64_t)(settings->connect_timeout / IBID_MILLISECOND),
        .ping_ms = (int64_t)(settings->ping_interval / IBID_MILLISECOND),
        .has_no_echo = has_no_echo,
    };
    return plan;
}

void plan_free(struct plan *plan)
{
    free(plan->credentials_file);
    free(plan->ca_file);
    free(plan->cert_file);
    free(plan->key_file);
    free(plan);
}

static natsStatus give_jwt(char **jwt, char **failure, void *context)
{
    const struct login *login = context;

    (void)failure;
    *jwt = ibid_copy(ibid_span_of(login->user));
    return NATS_OK;
}

static natsStatus sign_nonce(char **failure, unsigned char **signature, int *size, const char *nonce,
                             void *context)
{
    const struct login *login = context;
    const natsStatus status = nats_Sign(login->secret, nonce, signature, size);

    if (status != NATS_OK)
        *failure =
            ibid_format("%s", nonce ? "the seed in credentials_file is damaged" : "it takes no .creds files");
    return status;
}

static bool set_login(natsOptions *options, struct plan *plan, struct ibid_error *error)
{
    struct login *login = &plan->server.login;
    natsStatus status = NATS_OK;

    if (plan->credentials_file && !login_read(login, plan->credentials_file, error))
        return false;
    if (login->is_jwt)
        status = natsOptions_SetUserCredentialsCallbacks(options, give_jwt, login, sign_nonce, login);
    else if (*login->user)
        status = natsOptions_SetUserInfo(options, login->user, login->secret);
    else if (*login->secret)
        status = natsOptions_SetToken(options, login->secret);
    return library_succeeded(status, error);
}

/* The library takes no notice of "tls://", and checks the server's name unasked only if it was built to. */
static bool set_tls(natsOptions *options, const struct plan *plan, struct ibid_error *error)
{
    if (!plan->server.is_tls)
        return true;

    natsStatus status = natsOptions_SetSecure(options, true);
    if (status == NATS_OK)
        status = natsOptions_SetExpectedHostname(options, plan->server.host);
    if (status == NATS_OK && plan->ca_file)
        status = natsOptions_LoadCATrustedCertificates(options, plan->ca_file);
    if (status == NATS_OK && plan->cert_file)
        status = natsOptions_LoadCertificatesChain(options, plan->cert_file, plan->key_file);
    return library_succeeded(status, error);
}

static bool set_conduct(natsOptions *options, const struct plan *plan, const struct connect_events *events,
                        void *context, struct ibid_error *error)
{
    const natsStatus results[] = {
        natsOptions_SetURL(options, plan->server.url),
        natsOptions_SetAllowReconnect(options, false),
        natsOptions_SetIgnoreDiscoveredServers(options, true),
        natsOptions_SetTimeout(options, plan->timeout_ms),
        natsOptions_SetPingInterval(options, plan->ping_ms),
        natsOptions_SetMaxPingsOut(options, UNANSWERED_PINGS),
        /* A blocked write holds the lock that pings need, so it must give up by itself. */
        natsOptions_SetWriteDeadline(options, UNANSWERED_PINGS * plan->ping_ms),
        natsOptions_SetNoEcho(options, plan->has_no_echo),
        natsOptions_SetSendAsap(options, true),
        natsOptions_SetErrorHandler(options, events->troubled, context),
        natsOptions_SetClosedCB(options, events->closed, context),
    };

    for (size_t i = 0; i < IBID_COUNT_OF(results); i++)
        if (!library_succeeded(results[i], error))
            return false;
    return true;
}

natsConnection *plan_connect(struct plan *plan, const struct connect_events *events, void *context,
                             struct ibid_error *error)
{
    natsOptions *options = NULL;
    natsConnection *connection = NULL;

    if (library_succeeded(natsOptions_Create(&options), error) &&
        set_conduct(options, plan, events, context, error) && set_login(options, plan, error) &&
        set_tls(options, plan, error))
        library_succeeded(natsConnection_Connect(&connection, options), error);
    natsOptions_Destroy(options);
    return connection;
}
