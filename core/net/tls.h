/* What many TLS connections share: whom they trust, or who they are. */
#ifndef NET_TLS_H
#define NET_TLS_H

#include <openssl/ssl.h>

struct ibid_tls {
    SSL_CTX *context;
};

/* The first error that OpenSSL has noted on this thread, in its words. Forgets them all. */
const char *tls_take_error(void);

#endif
