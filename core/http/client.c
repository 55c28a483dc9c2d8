#include "client.h"

#include <stdlib.h>

struct ibid_http_client *ibid_http_client_open(struct ibid_loop *loop,
                                               const struct ibid_http_client_settings *settings)
{
    struct ibid_http_client *client = ibid_alloc(sizeof *client);

    *client = (struct ibid_http_client){.loop = loop, .settings = *settings};
    client->settings.address = ibid_copy(ibid_span_of(settings->address));
    client->settings.name = ibid_copy(ibid_span_of(settings->name));
    client->settings.host = ibid_copy(ibid_span_of(settings->host));
    ibid_list_init(&client->busy);
    ibid_list_init(&client->idle);
    return client;
}

void client_free_if_unused(struct ibid_http_client *client)
{
    if (!client->closed || !ibid_list_empty(&client->busy) || !ibid_list_empty(&client->idle))
        return;
    free((char *)client->settings.address);
    free((char *)client->settings.name);
    free((char *)client->settings.host);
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
