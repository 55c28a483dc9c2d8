#include "client.h"

#include "fields.h"

#include <stdlib.h>

#define LONGEST_DIAL (10 * IBID_SECOND)

struct ibid_http_client *ibid_http_client_open(struct ibid_loop *loop,
                                               const struct ibid_http_client_settings *settings)
{
    struct ibid_http_client *client = ibid_alloc(sizeof *client);

    *client = (struct ibid_http_client){.loop = loop, .settings = *settings};
    client->settings.address = ibid_copy(ibid_span_of(settings->address));
    client->settings.name = ibid_copy(ibid_span_of(settings->name));
    client->settings.host = ibid_copy(ibid_span_of(settings->host));
    client->settings.ca_file = settings->ca_file ? ibid_copy(ibid_span_of(settings->ca_file)) : NULL;
    ibid_list_init(&client->busy);
    ibid_list_init(&client->idle);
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
        client->tls = ibid_tls_for_client(settings->ca_file, error);
    if (!client->tls || !ibid_address_split(settings->address, &host, &port, error))
        return NULL;
    struct ibid_socket *socket = ibid_socket_dial(client->loop, settings->address, timeout, events, context);
    char *name = ibid_copy(host);
    ibid_socket_secure(socket, client->tls, name, timeout);
    free(name);
    return socket;
}

void client_retarget(struct ibid_http_client *client, struct ibid_head *head)
{
    if (!client->settings.retarget || !ibid_span_starts_with(head->target, "/"))
        return;
    client->rewritten.size = 0;
    client->settings.retarget(client->settings.context, head->target, &client->rewritten);
    head->target = ibid_buffer_span(&client->rewritten);
}

void client_relocate(struct ibid_http_client *client, struct ibid_span kept_host, struct ibid_head *head)
{
    const struct ibid_http_client_settings *settings = &client->settings;
    const struct ibid_span host = kept_host.size ? kept_host : ibid_span_of(settings->host);
    struct ibid_buffer *out = &client->rewritten;

    if (!settings->relocate)
        return;
    out->size = 0;
    for (struct ibid_header header; ibid_headers_next(&head->headers, &header);) {
        if (field_kind_of(header.name) == FIELD_LOCATION) {
            ibid_buffer_printf(out, "%.*s: ", IBID_SPAN_ARGS(header.name));
            settings->relocate(settings->context, host, header.value, out);
            ibid_buffer_add(out, IBID_SPAN("\r\n"));
        } else {
            ibid_buffer_add(out, header.line);
        }
    }
    head->headers = ibid_buffer_span(out);
}

void client_free_if_unused(struct ibid_http_client *client)
{
    if (!client->closed || !ibid_list_empty(&client->busy) || !ibid_list_empty(&client->idle))
        return;
    free((char *)client->settings.address);
    free((char *)client->settings.name);
    free((char *)client->settings.host);
    free((char *)client->settings.ca_file);
    ibid_tls_free(client->tls);
    ibid_buffer_free(&client->rewritten);
    ibid_buffer_free(&client->scratch);
    free(client);
}

void ibid_http_client_close(struct ibid_http_client *client)
{
    if (!client)
        return;
    calls_abort(&client->busy);
    calls_abort(&client->idle);
    client->closed = true;
    client_free_if_unused(client);
}
