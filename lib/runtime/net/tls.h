/* What many TLS connections share: whom they trust, or who they are. */
#ifndef RUNTIME_NET_TLS_H
#define RUNTIME_NET_TLS_H

#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <stdbool.h>

/* The one certificate that a client trusts, if it has such. */
struct certificate_pin {
    bool is_set;
    unsigned char digest[SHA256_DIGEST_LENGTH];
};

struct ibid_tls {
    SSL_CTX *context;
    struct certificate_pin pin;
};

/* The first error that OpenSSL has noted on this thread, in its words. Forgets them all. */
const char *tls_take_error(void);

#endif
