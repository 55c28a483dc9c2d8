/* Carries a client's requests to nats://HOST:PORT/PROJECT_CODE, on a connection of its own. */
#include "format/hash.h"
#include "service/nats/caller.h"
#include "service/remote.h"

#include <ctype.h>
#include <stdlib.h>

enum key { PREFIX, CREDENTIALS_FILE, CA_FILE, CERT_FILE, KEY_FILE, KEY_COUNT };

static const char *const keys[KEY_COUNT] = {"prefix", "credentials_file", "ca_file", "cert_file", "key_file"};

/* What a URL says. The settings point into the rest. */
struct destination {
    struct endpoint_settings settings;
    struct hash project_code;
    char *server;
    char *values[KEY_COUNT];
};

struct nats_carrier {
    struct caller caller;
    struct destination destination;
    struct endpoint *endpoint;
};

static void destination_free(struct destination *destination)
{
    free(destination->server);
    for (size_t key = 0; key < KEY_COUNT; key++)
        free(destination->values[key]);
}

static bool read_pair(struct destination *destination, struct ibid_span pair)
{
    struct ibid_span name;

    ibid_span_cut(&pair, '=', &name);
    for (size_t key = 0; key < KEY_COUNT; key++)
        if (ibid_span_is(name, keys[key]) && !destination->values[key]) {
            destination->values[key] = url_decode(pair);
            return destination->values[key] != NULL;
        }
    return false;
}

static bool read_project_code(struct hash *code, struct ibid_span path)
{
    if (path.size && path.data[path.size - 1] == '/')
        path.size--;
    if (path.size != 1 + SHA1_DIGITS)
        return false;
    *code = hash_from(ibid_span_after(path, 1));
    for (char *digit = code->hex; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    return is_hex(ibid_span_of(code->hex));
}

/* Free `destination`, which begins zeroed, even after a failure. */
static bool destination_read(struct destination *destination, const struct url *url, struct ibid_error *error)
{
    struct ibid_span query = ibid_span_of(url->path);
    struct ibid_span part;
    char *const *values = destination->values;

    ibid_span_cut(&query, '?', &part);
    if (!read_project_code(&destination->project_code, part))
        return ibid_fail(error,
                         "a URL must have the form %s://HOST:PORT/PROJECT_CODE, with the 40 digits that "
                         "`fossil info` shows",
                         url->scheme);
    while (ibid_span_cut(&query, '&', &part))
        if (!read_pair(destination, part))
            return ibid_fail(error, "after its \"?\", a URL may give prefix, credentials_file, ca_file, "
                                    "cert_file and key_file, once each, as KEY=VALUE&...");

    destination->server = ibid_format("%s://%s", url->scheme, url->host);
    destination->settings = (struct endpoint_settings){
        .broker = {.url = {(const char *const *)&destination->server, 1},
                   .prefix = values[PREFIX] ? values[PREFIX] : USUAL_PREFIX,
                   .credentials_file = values[CREDENTIALS_FILE],
                   .ca_file = values[CA_FILE],
                   .cert_file = values[CERT_FILE],
                   .key_file = values[KEY_FILE],
                   .connect_timeout = 30 * IBID_SECOND,
                   .ping_interval = 60 * IBID_SECOND,
                   .reconnect_max = 5 * IBID_SECOND},
        .timeout = 30 * IBID_SECOND,
    };
    return ibid_nats_check(&destination->settings.broker, error);
}

static bool check(const struct url *url, struct ibid_error *error)
{
    struct destination destination = {0};
    const bool is_sound = destination_read(&destination, url, error);

    destination_free(&destination);
    return is_sound;
}

static void close_carrier(struct carrier *carrier)
{
    struct nats_carrier *nats = IBID_OWNER(carrier, struct nats_carrier, caller.carrier);

    if (nats->endpoint)
        endpoint_close(nats->endpoint);
    destination_free(&nats->destination);
    free(nats);
}

static struct carrier *dial(const struct url *url, const struct dial_context *dialer)
{
    struct nats_carrier *nats = ibid_alloc(sizeof *nats);
    struct destination *destination = &nats->destination;
    struct ibid_nats_settings *broker = &destination->settings.broker;
    struct ibid_error error;

    if (destination_read(destination, url, &error)) {
        if (!broker->ca_file)
            broker->ca_file = dialer->ca_file;
        nats->endpoint = endpoint_open(dialer->loop, &destination->settings, destination->project_code.hex,
                                       NULL, NULL, &error);
    }
    caller_init(&nats->caller, dialer->loop, nats->endpoint, &(struct peer_id){""});
    if (!nats->endpoint)
        caller_stop(&nats->caller, error.text);
    nats->caller.carrier.close = close_carrier;
    return &nats->caller.carrier;
}

const struct scheme scheme_nats = {.name = "nats", .check = check, .dial = dial};
const struct scheme scheme_tls = {.name = "tls", .check = check, .dial = dial};
