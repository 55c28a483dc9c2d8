#include "client.h"

#include "fields.h"
#include "pool.h"

#include <stdlib.h>

#define LONGEST_DIAL (10 * IBID_SECOND)

static const char *copy_of(const char *text)
{
    return text ? ibid_copy(ibid_span_of(text)) : NULL;
}

struct ibid_http_client *ibid_http_client_open(struct ibid_loop *loop,
                                               const struct ibid_http_client_settings *settings)
{
    struct ibid_http_client *client = ibid_alloc(sizeof *client);

    *client = (struct ibid_http_client){.loop = loop, .settings = *settings};
    client->settings.address = ibid_copy(ibid_span_of(settings->address));
    client->settings.name = ibid_copy(ibid_span_of(settings->name));
    client->settings.host = ibid_copy(ibid_span_of(settings->host));
    client->settings.ca_file = copy_of(settings->ca_file);
    client->settings.server_name = copy_of(settings->server_name);
    client->settings.pinned_cert = copy_of(settings->pinned_cert);
    client->settings.pinning_advice = copy_of(settings->pinning_advice);
    ibid_list_init(&client->calls);
    pool_join(client);
    return client;
}

struct ibid_socket *client_dial(struct ibid_http_client *client, const struct ibid_socket_events *events,
                                void *context, struct ibid_error *error)
{
    const struct ibid_http_client_settings *settings = &client->settings;
    const uint64_t timeout = settings->timeout < LONGEST_DIAL ? settings->timeout : LONGEST_DIAL;
    struct ibid_span host;
    unsigned port;

    if (!settings->secure)
        return ibid_socket_dial(client->loop, settings->address, timeout, events, context);
    if (!client->tls)
        client->tls = settings->pinned_cert ? ibid_tls_for_pinned(settings->pinned_cert, error)
                                            : ibid_tls_for_client(settings->ca_file, error);
    if (!client->tls || !ibid_address_split(settings->address, &host, &port, error))
        return NULL;
    struct ibid_socket *socket = ibid_socket_dial(client->loop, settings->address, timeout, events, context);
    char *name = ibid_copy(settings->server_name ? ibid_span_of(settings->server_name) : host);
    ibid_socket_secure(socket, client->tls, name, timeout);
    free(name);
    return socket;
}

void client_rewrite_request(struct ibid_http_client *client, struct ibid_head *head)
{
    const struct ibid_http_client_settings *settings = &client->settings;

    if (settings->retarget && ibid_span_starts_with(head->target, "/")) {
        client->target.size = 0;
        settings->retarget(settings->context, head->target, &client->target);
        head->target = ibid_buffer_span(&client->target);
    }
    if (settings->rewrite_request) {
        client->request_headers.size = 0;
        settings->rewrite_request(settings->context, head->headers, &client->request_headers);
        head->headers = ibid_buffer_span(&client->request_headers);
    }
}

static void relocate(const struct ibid_http_client_settings *settings, struct ibid_span request,
                     struct ibid_span headers, struct ibid_buffer *out)
{
    struct ibid_span host;

    if (!settings->keeps_host || !ibid_headers_find(request, "Host", &host))
        host = ibid_span_of(settings->host);
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        if (field_kind_of(header.name) == FIELD_LOCATION) {
            ibid_buffer_printf(out, "%.*s: ", IBID_SPAN_ARGS(header.name));
            settings->relocate(settings->context, host, header.value, out);
            ibid_buffer_add(out, IBID_SPAN("\r\n"));
        } else {
            ibid_buffer_add(out, header.line);
        }
    }
}

void client_rewrite_reply(struct ibid_http_client *client, struct ibid_span request, struct ibid_head *head)
{
    const struct ibid_http_client_settings *settings = &client->settings;

    client->reply_headers.size = 0;
    if (settings->rewrite_reply)
        settings->rewrite_reply(settings->context, request, head->headers, &client->reply_headers);
    else if (settings->relocate)
        relocate(settings, request, head->headers, &client->reply_headers);
    else
        return;
    head->headers = ibid_buffer_span(&client->reply_headers);
}

void client_free_if_unused(struct ibid_http_client *client)
{
    if (!client->closed || !ibid_list_empty(&client->calls))
        return;
    free((char *)client->settings.address);
    free((char *)client->settings.name);
    free((char *)client->settings.host);
    free((char *)client->settings.ca_file);
    free((char *)client->settings.server_name);
    free((char *)client->settings.pinned_cert);
    free((char *)client->settings.pinning_advice);
    ibid_tls_free(client->tls);
    ibid_buffer_free(&client->target);
    ibid_buffer_free(&client->request_headers);
    ibid_buffer_free(&client->reply_headers);
    ibid_buffer_free(&client->scratch);
    free(client);
}

void ibid_http_client_close(struct ibid_http_client *client)
{
    if (!client)
        return;
    calls_abort(&client->calls);
    pool_leave(client);
    client->closed = true;
    client_free_if_unused(client);
}
