#include "forwarded.h"

#include <ibid/socket.h>

#define FOR "X-Forwarded-For"
#define PROTO "X-Forwarded-Proto"
#define HOST "X-Forwarded-Host"

static void write_chain(struct ibid_buffer *out, struct ibid_span headers, const char *client)
{
    ibid_buffer_add(out, IBID_SPAN(FOR ": "));
    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (ibid_span_is_nocase(header.name, FOR) && header.value.size)
            ibid_buffer_printf(out, "%.*s, ", IBID_SPAN_ARGS(header.value));
    ibid_buffer_printf(out, "%s\r\n", client);
}

void forwarded_write(struct ibid_buffer *out, struct ibid_span headers, const char *client, bool secure)
{
    struct ibid_span rest = headers;
    struct ibid_span host;

    for (struct ibid_header header; ibid_headers_next(&rest, &header);)
        if (!ibid_span_is_nocase(header.name, FOR) && !ibid_span_is_nocase(header.name, PROTO) &&
            !ibid_span_is_nocase(header.name, HOST))
            ibid_buffer_add(out, header.line);
    write_chain(out, headers, client);
    ibid_headers_add(out, IBID_SPAN(PROTO), secure ? IBID_SPAN("https") : IBID_SPAN("http"));
    if (ibid_headers_find(headers, "Host", &host))
        ibid_headers_add(out, IBID_SPAN(HOST), host);
}

char *forwarded_client(const char *remote)
{
    static const char mapped[] = "::ffff:"; /* how a listener on [::] sees an IPv4 client */
    struct ibid_span host = IBID_SPAN("unknown");
    struct ibid_error error;
    unsigned port;

    ibid_address_split(remote, &host, &port, &error);
    const bool is_mapped = ibid_span_starts_with(host, mapped) && memchr(host.data, '.', host.size);
    return ibid_copy(ibid_span_after(host, is_mapped ? strlen(mapped) : 0));
}
