/* Carries a client's requests to ibid://PEER[/NAME], over the node's link to that peer. */
#include "service/call.h"
#include "service/link_call.h"
#include "service/remote.h"

#include <stdlib.h>

/* A sync that has begun waits this long for a link that is down, since a clone would have to start again. */
#define TIMEOUT (600 * IBID_SECOND)
#define LOOK_INTERVAL (250 * IBID_MILLISECOND)

struct link_carrier {
    struct carrier carrier;
    struct call call;
    const struct dial_context *dialer;
    const struct url *url;
    struct ibid_span request;
    struct ibid_timer wait;
    uint64_t waited;
    bool has_carried;
    bool is_abandoned;
};

/* The caller frees it. NULL if the path is not a name. */
static char *name_in(const struct url *url)
{
    struct ibid_span rest = ibid_span_of(url->path), before, name;

    ibid_span_cut(&rest, '/', &before);
    ibid_span_cut(&rest, '/', &name);
    return before.size || rest.size ? NULL : url_decode(name);
}

static bool check(const struct url *url, struct ibid_error *error)
{
    char *name = name_in(url);
    const bool is_sound = name && strlen(name) <= MAX_NAME_SIZE && !strchr(url->host, ':');

    free(name);
    return is_sound || ibid_fail(error, "a URL must have the form ibid://[USER:PASSWORD@]PEER[/NAME]");
}

static void call_peer(struct link_carrier *link)
{
    struct ibid_buffer message = {0};
    char *name = name_in(link->url);

    ibid_buffer_printf(&message, "%c%s%c", LINK_VERSION, name, '\0');
    ibid_buffer_add(&message, link->request);
    ibid_node_call(link->dialer->node, call_port(&link->call), link->url->host, SERVICE_NAME,
                   ibid_buffer_span(&message));
    ibid_buffer_free(&message);
    free(name);
}

static void call_when_linked(void *context)
{
    struct link_carrier *link = context;
    uint8_t binding[IBID_BINDING_SIZE];

    if (link->is_abandoned) {
        link->carrier.answer(&link->carrier, SEND_REFUSED, IBID_SPAN("abandoned"));
    } else if (link->has_carried && link->waited < TIMEOUT &&
               !ibid_node_binding(link->dialer->node, link->url->host, binding)) {
        link->waited += LOOK_INTERVAL;
        ibid_timer_start(&link->wait, LOOK_INTERVAL);
    } else {
        call_peer(link);
    }
}

static void on_reply(struct call *call, const struct ibid_head *head, struct ibid_span body,
                     const struct ibid_fault *fault)
{
    struct link_carrier *link = IBID_OWNER(call, struct link_carrier, call);
    const unsigned status = fault ? fault->status : head->status;
    const bool is_lost = status == 502 || status == 504 || (status == 503 && link->has_carried);

    if (status == 200) {
        link->has_carried = true;
        link->waited = 0;
        link->carrier.answer(&link->carrier, SEND_ANSWERED, body);
    } else {
        link->carrier.answer(&link->carrier, is_lost ? SEND_LOST : SEND_REFUSED,
                             fault ? ibid_span_of(fault->why) : ibid_span_trim(body));
    }
}

static struct link_carrier *link_of(struct carrier *carrier)
{
    return IBID_OWNER(carrier, struct link_carrier, carrier);
}

static void send_request(struct carrier *carrier, struct ibid_span request)
{
    link_of(carrier)->request = request;
    call_when_linked(link_of(carrier));
}

static void abandon(struct carrier *carrier)
{
    struct link_carrier *link = link_of(carrier);

    link->is_abandoned = true;
    ibid_port_abort(&link->call.port, IBID_CANCELLED, "abandoned");
    if (ibid_timer_running(&link->wait))
        ibid_timer_start(&link->wait, 0);
}

static void close_carrier(struct carrier *carrier)
{
    free(link_of(carrier));
}

static struct carrier *dial(const struct url *url, const struct dial_context *dialer)
{
    struct link_carrier *link = ibid_alloc(sizeof *link);

    *link = (struct link_carrier){.carrier = {.budget = LINK_REQUEST_BUDGET,
                                              .send = send_request,
                                              .abandon = abandon,
                                              .close = close_carrier},
                                  .call = {.over = on_reply, .size_so_far = &link->carrier.bytes_arriving},
                                  .dialer = dialer,
                                  .url = url};
    ibid_timer_init(&link->wait, dialer->loop, call_when_linked, link);
    return &link->carrier;
}

const struct scheme scheme_ibid = {.name = "ibid", .needs_node = true, .check = check, .dial = dial};
