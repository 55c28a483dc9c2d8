/* The plugin's declaration, and the life of a site. */
#include "service/site.h"

#include "service/commands.h"
#include "service/link_call.h"
#include "service/remote.h"
#include "service/seed.h"
#include "service/visit.h"

#include <ibid/http.h>
#include <stdlib.h>

/* The core gives a peer's call to a node's first site, which finds the others here. */
static struct ibid_list sites = {&sites, &sites};

struct site *site_named(const struct site *any, struct ibid_span name)
{
    IBID_LIST_EACH (site, &sites, struct site, link)
        if (site->node == any->node && site->name && (!name.size || ibid_span_is(name, site->name)))
            return site;
    return NULL;
}

static struct ibid_http_server_settings http_settings(const struct site_settings *settings)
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
static bool become_ready(struct site *site, struct hash project_code, struct ibid_error *error)
{
    site->seed = NULL;
    site->desk = desk_new(ibid_node_loop(site->node), site->settings->repository, NULL, site);
    ibid_log(IBID_INFO, "fossil: serving %s, project %s", site->settings->repository, project_code.hex);
    if (site->settings->nats.post.broker.url.count) {
        site->hub = hub_open(ibid_node_loop(site->node), &site->settings->nats, site->settings->repository,
                             project_code.hex, site->desk, error);
        return site->hub != NULL;
    }
    (void)error;
    return true;
}

static void on_seeded(struct site *site, struct hash project_code)
{
    struct ibid_error error;

    if (!become_ready(site, project_code, &error))
        ibid_log(IBID_ERROR, "fossil: %s is not a hub: %s", site->settings->repository, error.text);
}

static bool open_repository(struct site *site, struct ibid_error *error)
{
    struct hash project_code;

    return seed_begin(site, on_seeded, &project_code, error) &&
           (site->seed || become_ready(site, project_code, error));
}

static void answer_client(void *site, struct ibid_port *asker)
{
    visit_begin(site, asker, NULL);
}

static void answer_peer(void *site, struct ibid_port *asker, const char *peer)
{
    visit_begin(site, asker, peer);
}

static bool open_server(struct site *site, struct ibid_error *error)
{
    const struct ibid_http_server_settings settings = http_settings(site->settings);

    if (!settings.listen)
        return true;
    site->server = ibid_http_server_open(ibid_node_loop(site->node), ibid_node_name(site->node), &settings,
                                         answer_client, site, error);
    return site->server != NULL;
}

static bool take_name(struct site *site, struct ibid_error *error)
{
    const char *file = strrchr(site->settings->repository, '/') + 1;
    const char *dot = strrchr(file, '.');
    const struct ibid_span name = dot && dot > file ? ibid_span_between(file, dot) : ibid_span_of(file);

    if (site_named(site, name))
        return ibid_fail(error, "two repositories are named \"%.*s\", and a peer could not tell them apart",
                         IBID_SPAN_ARGS(name));
    site->name = ibid_copy(name);
    return true;
}

static void site_stop(void *state)
{
    struct site *site = state;

    commands_cancel(site);
    visits_abort(site);
    ibid_http_server_close(site->server);
    if (site->seed)
        seed_cancel(site->seed);
    hub_close(site->hub);
    if (site->desk)
        desk_close(site->desk);
    ibid_list_remove(&site->link);
    free(site->name);
    free(site);
}

static void *site_start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    struct site *site = ibid_alloc(sizeof *site);

    *site = (struct site){.node = node, .settings = settings};
    ibid_list_init(&site->visits);
    ibid_list_init(&site->jobs);
    ibid_list_append(&sites, &site->link);
    if (!site->settings->repository ||
        (take_name(site, error) && open_server(site, error) && open_repository(site, error)))
        return site;
    site_stop(site);
    return NULL;
}

static void site_refresh(void *state, const void *settings)
{
    const struct site *site = state;
    const struct ibid_http_server_settings http = http_settings(settings);

    if (site->server)
        ibid_http_server_refresh(site->server, &http);
}

static void site_drain(void *state)
{
    const struct site *site = state;

    if (site->server)
        ibid_http_server_drain(site->server);
}

static bool site_is_drained(const void *state)
{
    const struct site *site = state;

    return ibid_list_empty(&site->visits) && (!site->server || ibid_http_server_is_drained(site->server));
}

static void site_report(void *state, struct ibid_report *report)
{
    const struct site *site = state;

    if (site->seed)
        seed_report(site->seed, report);
    else if (site->hub)
        hub_report(site->hub, site->name, report);
    else if (site->name)
        ibid_report_add(report, &(struct ibid_activity){site->name, IBID_ACTIVITY_IDLE, .detail = "serving"});
    commands_report(site, report);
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
    const struct site_settings *settings = given;
    const struct ibid_http_server_settings http = http_settings(settings);
    const char *code = settings->project_code;

    if (!settings->repository &&
        (settings->listen || settings->seed_from || code || settings->nats.post.broker.url.count))
        return ibid_fail(error, "\"repository\" must name the file to serve");
    if (code && (strlen(code) != SHA1_DIGITS || strspn(code, "0123456789abcdefABCDEF") != SHA1_DIGITS))
        return ibid_fail(error, "\"project_code\" must be 40 hexadecimal digits, as `fossil info` shows it");
    if (settings->cert_file && !settings->listen)
        return ibid_fail(error, "\"cert_file\" needs \"listen\"");
    return (!settings->seed_from || check_seed(settings->seed_from, error)) &&
           ibid_http_server_check(&http, error);
}

static const struct ibid_option options[] = {
    {IBID_OPTION(struct site_settings, repository, PATH),
     .help = "The Fossil file to serve. Without one, the entry only carries out commands"},
    {IBID_OPTION(struct site_settings, listen, ADDRESS),
     .help = "The address on which to serve it over HTTP"},
    {IBID_OPTION(struct site_settings, project_code, TEXT),
     .help = "Refuse a repository of any other project. With no file and no seed, make an empty one"},
    {IBID_OPTION(struct site_settings, seed_from, TEXT), .help = "A URL to clone if the file does not exist"},
    {IBID_OPTION(struct site_settings, ca_file, PATH),
     .help = "The certificates, in PEM form, to trust for an https:// seed in place of the system's"},
    {IBID_OPTION(struct site_settings, cert_file, PATH),
     .help = "Serve TLS with this certificate, followed by its chain, in PEM form"},
    {IBID_OPTION(struct site_settings, key_file, PATH),
     .help = "The certificate's private key, in PEM form and not encrypted"},
    {IBID_OPTION(struct site_settings, max_connections, NUMBER), .fallback = "256", .least = 1,
     .most = 1000000, .help = "HTTP clients connected at once; any more get 503"},
    {IBID_OPTION(struct site_settings, nats, GROUP), .group = &hub_options,
     .help = "Keep in step with other hubs through a NATS server"},
    {0},
};

IBID_SERVICE(.name = SERVICE_NAME, .summary = "Serve, clone and sync Fossil repositories",
             .options = {options, sizeof(struct site_settings), check_settings}, .start = site_start,
             .drain = site_drain, .is_drained = site_is_drained, .stop = site_stop, .answer = answer_peer,
             .command = command_in_node, .command_alone = command_alone, .usage = commands_usage,
             .report = site_report, .refresh = site_refresh);
