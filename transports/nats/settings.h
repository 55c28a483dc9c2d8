/* A nats link's options. */
#ifndef IBID_NATS_SETTINGS_H
#define IBID_NATS_SETTINGS_H

#include <ibid/option.h>

struct settings {
    struct ibid_texts url;
    const char *prefix;
    const char *credentials_file;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    uint64_t connect_timeout;
    uint64_t ping_interval;
    uint64_t reconnect_max;
};

#endif
