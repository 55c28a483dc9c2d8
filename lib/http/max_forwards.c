#include "max_forwards.h"

#include "login.h"

#include <inttypes.h>
#include <stdlib.h>

#define HEADER "Max-Forwards"

struct last_hop {
    struct ibid_port port;
    struct ibid_loop *loop;
};

bool max_forwards_left(const struct ibid_head *request, uint64_t *left)
{
    struct ibid_span value;

    return (ibid_span_is(request->method, "TRACE") || ibid_span_is(request->method, "OPTIONS")) &&
           ibid_headers_find(request->headers, HEADER, &value) && ibid_span_to_number(value, left);
}

void max_forwards_write(struct ibid_buffer *out, struct ibid_span headers, uint64_t left)
{
    for (struct ibid_header header; ibid_headers_next(&headers, &header);) {
        if (ibid_span_is_nocase(header.name, HEADER))
            ibid_buffer_printf(out, "%.*s: %" PRIu64 "\r\n", IBID_SPAN_ARGS(header.name), left);
        else
            ibid_buffer_add(out, header.line);
    }
}

/* A script that may not read the credentials which its browser sends must not get them back. */
static void reflect(struct ibid_buffer *out, const struct ibid_head *request)
{
    struct ibid_span headers = request->headers;

    ibid_buffer_printf(out, "TRACE %.*s HTTP/1.1\r\n", IBID_SPAN_ARGS(request->target));
    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (!ibid_span_is_nocase(header.name, "Authorization") &&
            !ibid_span_is_nocase(header.name, "Cookie") && !ibid_span_is(header.name, LOGIN_HEADER))
            ibid_buffer_add(out, header.line);
    ibid_buffer_add(out, IBID_SPAN("\r\n"));
}

static void on_head(struct ibid_port *port, const struct ibid_head *request)
{
    struct ibid_buffer headers = {0};
    struct ibid_buffer body = {0};

    ibid_headers_add_date(&headers, ibid_loop_date(IBID_OWNER(port, struct last_hop, port)->loop));
    if (ibid_span_is(request->method, "TRACE")) {
        ibid_buffer_add(&headers,
                        IBID_SPAN("Content-Type: message/http\r\nX-Content-Type-Options: nosniff\r\n"));
        reflect(&body, request);
    }
    ibid_port_send(port, &(struct ibid_head){.status = 200, .headers = ibid_buffer_span(&headers)},
                   ibid_buffer_span(&body));
    ibid_buffer_free(&headers);
    ibid_buffer_free(&body);
}

static void ignore(struct ibid_port *port, struct ibid_span bytes)
{
    (void)port;
    (void)bytes;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    free(IBID_OWNER(port, struct last_hop, port));
}

void max_forwards_answer(struct ibid_loop *loop, struct ibid_port *asker)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = ignore, .end = ignore, .closed = on_closed};
    struct last_hop *hop = ibid_alloc(sizeof *hop);

    *hop = (struct last_hop){.port.events = &events, .loop = loop};
    ibid_port_join(loop, asker, &hop->port);
}
