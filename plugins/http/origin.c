#include "origin.h"

#include <ibid/http.h>
#include <ibid/socket.h>
#include <stdlib.h>
#include <strings.h>

struct settings {
    uint64_t timeout;
    const char *host_header;
    bool strip_path;
};

struct origin {
    struct ibid_http_client *client;
    struct ibid_span base;
    size_t stripped_segments;
    struct ibid_buffer target;
};

struct url {
    struct ibid_span authority;
    struct ibid_span base;
};

static struct url split_url(const char *text)
{
    const char *authority = text + strlen("http://");
    const char *base = strchrnul(authority, '/');

    return (struct url){ibid_span_between(authority, base), ibid_span_of(base)};
}

/* "host:port", for the caller to free. */
static char *address_of(struct url url)
{
    const struct ibid_span text = url.authority;
    const bool has_port = memchr(text.data, ':', text.size) && text.data[text.size - 1] != ']';

    return ibid_format("%.*s%s", IBID_SPAN_ARGS(text), has_port ? "" : ":80");
}

static bool check_url(const char *text, struct ibid_error *error)
{
    struct ibid_span host;
    unsigned port;

    if (strncasecmp(text, "https://", strlen("https://")) == 0)
        return ibid_fail(error, "https:// origins are not supported; use http://");
    if (strncasecmp(text, "http://", strlen("http://")) != 0)
        return ibid_fail(error, "the origin \"%s\" does not begin with http://", text);
    const struct url url = split_url(text);
    if (memchr(url.authority.data, '@', url.authority.size))
        return ibid_fail(error, "an origin's URL cannot hold a user or password");
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || strchr("?#\x7f", *c))
            return ibid_fail(error, "the origin \"%s\" cannot hold a query, a fragment or blanks", text);
    if (!ibid_http_is_host(url.authority))
        return ibid_fail(error, "the origin \"%s\" is not of the form http://HOST[:PORT][/PATH]", text);

    char *address = address_of(url);
    const bool valid = ibid_address_split(address, &host, &port, error);
    free(address);
    return valid;
}

static bool origin_check(const char *url, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;

    if (settings->host_header && !ibid_http_is_host(ibid_span_of(settings->host_header)))
        return ibid_fail(error, "\"host_header\" must be origin, client, or a host such as example.org:8080");
    return check_url(url, error);
}

/* Takes one segment of a path, and the slashes before it, off `target`. False if there is none. */
static bool skip_segment(struct ibid_span *target)
{
    size_t start = 0;

    while (start < target->size && target->data[start] == '/')
        start++;
    size_t end = start;
    while (end < target->size && target->data[end] != '/' && target->data[end] != '?')
        end++;
    *target = ibid_span_after(*target, end);
    return end > start;
}

static void rewrite_target(void *context, struct ibid_head *head)
{
    struct origin *origin = context;
    struct ibid_span rest = head->target;
    struct ibid_buffer *target = &origin->target;

    if (!ibid_span_starts_with(rest, "/"))
        return;
    /* The pipeline has matched, so its segments need only be counted off. */
    for (size_t i = 0; i < origin->stripped_segments; i++)
        skip_segment(&rest);
    target->size = 0;
    ibid_buffer_add(target, origin->base);
    if (target->data[target->size - 1] == '/' && ibid_span_starts_with(rest, "/"))
        target->size--;
    ibid_buffer_add(target, rest);
    head->target = ibid_buffer_span(target);
}

static void *origin_open(struct ibid_node *node, const struct ibid_origin_place *place, const void *given,
                         struct ibid_error *error)
{
    const struct settings *settings = given;

    if (!origin_check(place->url, settings, error))
        return NULL;
    const struct url url = split_url(place->url);
    struct origin *origin = ibid_alloc(sizeof *origin);
    origin->base = url.base.size ? url.base : IBID_SPAN("/");
    for (struct ibid_span path = ibid_span_of(place->path); settings->strip_path && skip_segment(&path);)
        origin->stripped_segments++;

    const struct ibid_span choice = ibid_span_of(settings->host_header);
    const bool keeps_host = choice.size ? ibid_span_is_nocase(choice, "client") : place->matches_host;
    const bool is_literal = choice.size && !keeps_host && !ibid_span_is_nocase(choice, "origin");
    char *host = ibid_copy(is_literal ? choice : url.authority);
    char *address = address_of(url);
    char *name = ibid_format("node %s, origin %s", ibid_node_name(node), place->url);
    const struct ibid_http_client_settings client = {
        .address = address,
        .name = name,
        .host = host,
        .keeps_host = keeps_host,
        .timeout = settings->timeout,
        .rewrite = origin->base.size > 1 || origin->stripped_segments ? rewrite_target : NULL,
        .context = origin,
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

static void origin_close(void *state)
{
    struct origin *origin = state;

    ibid_http_client_close(origin->client);
    ibid_buffer_free(&origin->target);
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
    {0},
};

const struct ibid_origin_type http_origin = {
    .options = {options, sizeof(struct settings), NULL},
    .check = origin_check,
    .open = origin_open,
    .ask = origin_ask,
    .close = origin_close,
};
