#include "origin.h"

#include "mapping.h"

#include <ibid/http.h>
#include <ibid/socket.h>
#include <stdlib.h>

struct settings {
    uint64_t timeout;
    const char *host_header;
    bool strip_path;
    const char *ca_file;
};

struct origin {
    struct ibid_http_client *client;
    struct mapping mapping;
};

static bool check_settings(const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;

    if (settings->host_header && !ibid_http_is_host(ibid_span_of(settings->host_header)))
        return ibid_fail(error, "\"host_header\" must be origin, client, or a host such as example.org:8080");
    if (!settings->ca_file)
        return true;
    struct ibid_tls *tls = ibid_tls_for_client(settings->ca_file, error);
    const bool loaded = tls != NULL;
    ibid_tls_free(tls);
    return loaded;
}

static bool origin_check(const char *text, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    struct url url = {0};

    if (!url_check(text, error))
        return false;
    url_split(ibid_span_of(text), &url);
    return url.secure || !settings->ca_file || ibid_fail(error, "\"ca_file\" is only for an https:// origin");
}

static void retarget(void *mapping, struct ibid_span target, struct ibid_buffer *out)
{
    mapping_write_target(mapping, target, out);
}

static void relocate(void *mapping, struct ibid_span host, struct ibid_span location, struct ibid_buffer *out)
{
    mapping_write_location(mapping, host, location, out);
}

static void *origin_open(struct ibid_node *node, const struct ibid_origin_place *place, const void *given,
                         struct ibid_error *error)
{
    const struct settings *settings = given;
    struct url url = {0};

    if (!origin_check(place->url, settings, error))
        return NULL;
    url_split(ibid_span_of(place->url), &url);
    struct origin *origin = ibid_alloc(sizeof *origin);
    origin->mapping = (struct mapping){url, ibid_span_of(settings->strip_path ? place->path : "")};

    const struct endpoint endpoint = url_endpoint(url.authority, url.secure);
    const struct ibid_span choice = ibid_span_of(settings->host_header);
    const bool keeps_host = choice.size ? ibid_span_is_nocase(choice, "client") : place->matches_host;
    const bool is_literal = choice.size && !keeps_host && !ibid_span_is_nocase(choice, "origin");
    char *host = ibid_copy(is_literal ? choice : url.authority);
    char *address = ibid_format("%.*s:%u", IBID_SPAN_ARGS(endpoint.host), (unsigned)endpoint.port);
    char *name = ibid_format("node %s, origin %s", ibid_node_name(node), place->url);
    const struct ibid_http_client_settings client = {
        .address = address,
        .name = name,
        .host = host,
        .keeps_host = keeps_host,
        .timeout = settings->timeout,
        .secure = url.secure,
        .ca_file = settings->ca_file,
        .retarget = url.rest.size > 1 || origin->mapping.stripped.size ? retarget : NULL,
        .relocate = relocate,
        .context = &origin->mapping,
    };
    origin->client = ibid_http_client_open(ibid_node_loop(node), &client);
    free(name);
    free(address);
    free(host);
    return origin;
}

static void origin_ask(void *state, struct ibid_port *asker)
{
    const struct origin *origin = state;

    ibid_http_client_ask(origin->client, asker);
}

static bool origin_is_drained(const void *state)
{
    const struct origin *origin = state;

    return ibid_http_client_is_drained(origin->client);
}

static void origin_close(void *state)
{
    struct origin *origin = state;

    ibid_http_client_close(origin->client);
    free(origin);
}

static const struct ibid_option options[] = {
    /* Long polls commonly last up to 90 seconds. */
    {IBID_OPTION(struct settings, timeout, DURATION), .fallback = "2m", .least = IBID_MILLISECOND,
     .help = "How long the origin may be silent before its reply, or within one of stated length"},
    {IBID_OPTION(struct settings, host_header, TEXT),
     .help =
         "The Host to send: origin, client, or a host; by default client if the pipeline matches on host"},
    {IBID_OPTION(struct settings, strip_path, BOOL), .fallback = "false",
     .help = "Drop the pipeline's match path from the front of each target"},
    {IBID_OPTION(struct settings, ca_file, PATH),
     .help = "The certificates, in PEM form, to trust for an https:// origin in place of the system's"},
    {0},
};

const struct ibid_origin_type http_origin = {
    .options = {options, sizeof(struct settings), check_settings},
    .check = origin_check,
    .open = origin_open,
    .ask = origin_ask,
    .is_drained = origin_is_drained,
    .close = origin_close,
};
