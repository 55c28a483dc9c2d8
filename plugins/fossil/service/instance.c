/* The plugin's declaration, and the life of an instance. */
#include "service/instance.h"

#include "service/commands.h"
#include "service/incoming_request.h"
#include "service/link_call.h"
#include "service/remote.h"
#include "service/seed.h"

#include <ibid/http.h>
#include <stdlib.h>

/* The core gives a peer's call to a node's first instance, which finds the others here. */
static struct ibid_list instances = {&instances, &instances};

struct instance *instance_named(const struct instance *any, struct ibid_span name)
{
    IBID_LIST_EACH (instance, &instances, struct instance, link)
        if (instance->node == any->node && instance->name &&
            (!name.size || ibid_span_is(name, instance->name)))
            return instance;
    return NULL;
}

static struct ibid_http_server_settings http_settings(const struct instance_settings *settings)
{
    return (struct ibid_http_server_settings){.listen = settings->listen,
                                              .max_connections = settings->max_connections,
                                              .client_timeout = 120 * IBID_SECOND,
                                              .idle_timeout = 120 * IBID_SECOND,
                                              .cert_file = settings->cert_file,
                                              .key_file = settings->key_file,
                                              .forwarded_for = true};
}

/* The one place where a repository becomes ready, whether it was found, made or cloned. */
static bool become_ready(struct instance *instance, struct hash project_code, struct ibid_error *error)
{
    instance->seed = NULL;
    instance->dispatcher = dispatcher_new(ibid_node_loop(instance->node), instance->settings->repository);
    ibid_log(IBID_INFO, "fossil: serving %s, project %s", instance->settings->repository, project_code.hex);
    if (instance->settings->nats.endpoint.broker.url.count) {
        instance->hub =
            hub_open(ibid_node_loop(instance->node), &instance->settings->nats,
                     instance->settings->repository, project_code.hex, instance->dispatcher, error);
        return instance->hub != NULL;
    }
    return true;
}

static void on_seeded(struct instance *instance, struct hash project_code)
{
    struct ibid_error error;

    if (!become_ready(instance, project_code, &error))
        ibid_log(IBID_ERROR, "fossil: %s is not a hub: %s", instance->settings->repository, error.text);
}

static bool open_repository(struct instance *instance, struct ibid_error *error)
{
    struct hash project_code;

    return seed_begin(instance, on_seeded, &project_code, error) &&
           (instance->seed || become_ready(instance, project_code, error));
}

static void answer_client(void *instance, struct ibid_port *asker)
{
    incoming_request_begin(instance, asker, NULL);
}

static void answer_peer(void *instance, struct ibid_port *asker, const char *peer)
{
    incoming_request_begin(instance, asker, peer);
}

static bool open_server(struct instance *instance, struct ibid_error *error)
{
    const struct ibid_http_server_settings settings = http_settings(instance->settings);

    if (!settings.listen)
        return true;
    instance->server = ibid_http_server_open(ibid_node_loop(instance->node), ibid_node_name(instance->node),
                                             &settings, answer_client, instance, error);
    return instance->server != NULL;
}

static bool take_name(struct instance *instance, struct ibid_error *error)
{
    const char *file = strrchr(instance->settings->repository, '/') + 1;
    const char *dot = strrchr(file, '.');
    const struct ibid_span name = dot && dot > file ? ibid_span_between(file, dot) : ibid_span_of(file);

    if (instance_named(instance, name))
        return ibid_fail(error, "two repositories are named \"%.*s\", and a peer could not tell them apart",
                         IBID_SPAN_ARGS(name));
    instance->name = ibid_copy(name);
    return true;
}

static void instance_stop(void *state)
{
    struct instance *instance = state;

    commands_cancel(instance);
    incoming_requests_abort(instance);
    ibid_http_server_close(instance->server);
    if (instance->seed)
        seed_cancel(instance->seed);
    hub_close(instance->hub);
    if (instance->dispatcher)
        dispatcher_close(instance->dispatcher);
    ibid_list_remove(&instance->link);
    free(instance->name);
    free(instance);
}

static void *instance_start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    struct instance *instance = ibid_alloc(sizeof *instance);

    *instance = (struct instance){.node = node, .settings = settings};
    ibid_list_init(&instance->incoming_requests);
    ibid_list_init(&instance->jobs);
    ibid_list_append(&instances, &instance->link);
    if (!instance->settings->repository ||
        (take_name(instance, error) && open_server(instance, error) && open_repository(instance, error)))
        return instance;
    instance_stop(instance);
    return NULL;
}

static void instance_refresh(void *state, const void *settings)
{
    const struct instance *instance = state;
    const struct ibid_http_server_settings http = http_settings(settings);

    if (instance->server)
        ibid_http_server_refresh(instance->server, &http);
}

static void instance_drain(void *state)
{
    const struct instance *instance = state;

    if (instance->server)
        ibid_http_server_drain(instance->server);
}

static bool instance_is_drained(const void *state)
{
    const struct instance *instance = state;

    return ibid_list_empty(&instance->incoming_requests) &&
           (!instance->server || ibid_http_server_is_drained(instance->server));
}

static void instance_report(void *state, struct ibid_report *report)
{
    const struct instance *instance = state;

    if (instance->seed)
        seed_report(instance->seed, report);
    else if (instance->hub)
        hub_report(instance->hub, instance->name, report);
    else if (instance->name)
        ibid_report_add(report,
                        &(struct ibid_activity){instance->name, IBID_ACTIVITY_IDLE, .detail = "serving"});
    commands_report(instance, report);
}

static bool check_seed(const char *url, struct ibid_error *error)
{
    struct remote remote;
    const bool is_sound =
        remote_read(url, &remote, error) || ibid_fail(error, "\"seed_from\": %s", error->text);

    url_free(&remote.url);
    return is_sound;
}

static bool check_settings(const void *given, struct ibid_error *error)
{
    const struct instance_settings *settings = given;
    const struct ibid_http_server_settings http = http_settings(settings);
    const char *code = settings->project_code;

    if (!settings->repository &&
        (settings->listen || settings->seed_from || code || settings->nats.endpoint.broker.url.count))
        return ibid_fail(error, "\"repository\" must name the file to serve");
    if (code && (strlen(code) != SHA1_DIGITS || strspn(code, "0123456789abcdefABCDEF") != SHA1_DIGITS))
        return ibid_fail(error, "\"project_code\" must be 40 hexadecimal digits, as `fossil info` shows it");
    if (settings->cert_file && !settings->listen)
        return ibid_fail(error, "\"cert_file\" needs \"listen\"");
    return (!settings->seed_from || check_seed(settings->seed_from, error)) &&
           ibid_http_server_check(&http, error);
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct instance_settings, repository, PATH),
     .help = "The Fossil file to serve. Without one, the entry only carries out commands"},
    {IBID_OPTION(struct instance_settings, listen, ADDRESS),
     .help = "The address on which to serve it over HTTP"},
    {IBID_OPTION(struct instance_settings, project_code, TEXT),
     .help = "Refuse a repository of any other project. With no file and no seed, make an empty one"},
    {IBID_OPTION(struct instance_settings, seed_from, TEXT),
     .help = "A URL to clone if the file does not exist"},
    {IBID_OPTION(struct instance_settings, ca_file, PATH),
     .help = "The certificates, in PEM form, to trust for an https:// seed in place of the system's"},
    {IBID_OPTION(struct instance_settings, cert_file, PATH),
     .help = "Serve TLS with this certificate, followed by its chain, in PEM form"},
    {IBID_OPTION(struct instance_settings, key_file, PATH),
     .help = "The certificate's private key, in PEM form and not encrypted"},
    {IBID_OPTION(struct instance_settings, max_connections, NUMBER), .fallback = "256", .least = 1,
     .most = 1000000, .help = "HTTP clients connected at once; any more get 503"},
    {IBID_OPTION(struct instance_settings, nats, GROUP), .group = &hub_options,
     .help = "Keep in step with other hubs through a NATS server"},
    {0},
};

IBID_SERVICE(.name = SERVICE_NAME, .summary = "Serve, clone and sync Fossil repositories",
             .options = {options, sizeof(struct instance_settings), check_settings}, .start = instance_start,
             .drain = instance_drain, .is_drained = instance_is_drained, .stop = instance_stop,
             .answer = answer_peer, .command = command_in_node, .command_alone = command_alone,
             .usage = commands_usage, .report = instance_report, .refresh = instance_refresh);
