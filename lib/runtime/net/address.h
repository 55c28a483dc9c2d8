/* Between "host:port" and the system's addresses. */
#ifndef RUNTIME_NET_ADDRESS_H
#define RUNTIME_NET_ADDRESS_H

#include <ibid/log.h>
#include <netdb.h>

/* Free the result with freeaddrinfo. Returns NULL with `error` set on failure. Blocks on a name, unless
 * `flags` has AI_NUMERICHOST, which refuses one. Any thread may call it. */
struct addrinfo *address_resolve(const char *address, int flags, struct ibid_error *error);

struct address_text {
    char text[80];
};

/* "local" for a Unix socket. */
struct address_text address_describe(const struct sockaddr *address, socklen_t size);

#endif
