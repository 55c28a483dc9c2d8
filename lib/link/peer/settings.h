/* What one link is set to. */
#ifndef LINK_PEER_SETTINGS_H
#define LINK_PEER_SETTINGS_H

#include "link/peer/engagement.h"

#include <ibid/transport.h>

enum link_security { SECURITY_TLS, SECURITY_PLAIN };
enum link_wire { WIRE_COMPACT, WIRE_STRICT };

struct link_settings {
    const struct ibid_transport *transport;
    const void *transport_settings;
    const char *transport_name;
    bool dials;
    const char *peer;        /* NULL if a waiting link admits any name */
    const char *secret_file; /* exactly one of these two is set */
    const char *secrets_dir;
    unsigned mode;
    unsigned security;
    unsigned wire;
    uint64_t keepalive;
    uint64_t dead_after;
    uint64_t redial_max;
    uint64_t failback_after;
    bool bulk;
    struct engagement_settings engagement;
};

#endif
