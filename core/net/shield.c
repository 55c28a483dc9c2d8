#include "net/shield.h"

#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

struct shield {
    SSL *ssl;
    char *host;
    char *failure;
    struct certificate_pin pin;
    unsigned char shown[SHA256_DIGEST_LENGTH]; /* the digest of the server's certificate */
    bool established;
    bool ended;
};

static void expect_host(SSL *ssl, char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host))
        return;
    /* Neither a certificate nor SNI has the dot that may end a name. */
    char *last = host + strlen(host) - 1;
    if (last > host && *last == '.')
        *last = '\0';
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* Only a lack of memory fails this, and to go on would be to trust any name. */
    if (!SSL_set1_host(ssl, host))
        ibid_allocated(NULL);
    SSL_set_tlsext_host_name(ssl, host);
}

struct shield *shield_new(struct ibid_tls *tls, const char *host)
{
    struct shield *shield = ibid_alloc(sizeof *shield);

    shield->ssl = ibid_allocated(SSL_new(tls->context));
    if (host) {
        shield->pin = tls->pin;
        SSL_set_app_data(shield->ssl, shield);
        shield->host = ibid_copy(ibid_span_of(host));
        expect_host(shield->ssl, shield->host);
        SSL_set_connect_state(shield->ssl);
    } else {
        SSL_set_accept_state(shield->ssl);
    }
    return shield;
}

void shield_free(struct shield *shield)
{
    if (!shield)
        return;
    SSL_free(shield->ssl);
    free(shield->host);
    free(shield->failure);
    free(shield);
}

bool shield_verify(struct shield *shield, X509_STORE_CTX *chain)
{
    const bool has_digest = X509_digest(X509_STORE_CTX_get0_cert(chain), EVP_sha256(), shield->shown, NULL);

    if (!shield->pin.is_set)
        return X509_verify_cert(chain) > 0;
    const bool matches = has_digest && memcmp(shield->shown, shield->pin.digest, sizeof shield->shown) == 0;
    X509_STORE_CTX_set_error(chain, matches ? X509_V_OK : X509_V_ERR_CERT_REJECTED);
    return matches;
}

static char *explain_verdict(const struct shield *shield, long verdict)
{
    const char *words = X509_verify_cert_error_string(verdict);

    if (shield->pin.is_set)
        return ibid_format("its certificate is not the pinned one");
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return ibid_format("its certificate is not for %s", shield->host);
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return ibid_format("its certificate is from no trusted authority (%s)", words);
    default:
        return ibid_format("its certificate is refused: %s", words);
    }
}

static char *explain_distrust(const struct shield *shield, long verdict)
{
    char fingerprint[2 * sizeof shield->shown + 1];
    char *cause = explain_verdict(shield, verdict);

    OPENSSL_buf2hexstr_ex(fingerprint, sizeof fingerprint, NULL, shield->shown, sizeof shield->shown, '\0');
    char *text = ibid_format("%s" IBID_FINGERPRINT_IS "%s", cause, fingerprint);
    free(cause);
    return text;
}

static char *explain(const struct shield *shield, int cause)
{
    const long verdict = SSL_get_verify_result(shield->ssl);
    const int reason = ERR_GET_REASON(ERR_peek_error());

    if (verdict != X509_V_OK)
        return explain_distrust(shield, verdict);
    if (reason == SSL_R_WRONG_VERSION_NUMBER)
        return ibid_format("it does not speak TLS on that port");
    if (reason && reason != SSL_R_UNEXPECTED_EOF_WHILE_READING)
        return ibid_format("TLS failed: %s", tls_take_error());
    if (!shield->established)
        return ibid_format("it hung up during the TLS handshake");
    return ibid_format("%s", cause ? strerror(cause) : "it closed the connection without ending TLS");
}

/* OpenSSL judges a call by what the thread's error queue and errno hold after it. */
static SSL *prepared(const struct shield *shield)
{
    ERR_clear_error();
    errno = 0;
    return shield->ssl;
}

/* Sets errno for a call that gave `result`, and returns -1. */
static int note_setback(struct shield *shield, int result)
{
    const int cause = errno;
    const int kind = SSL_get_error(shield->ssl, result);
    const bool transient = kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE;

    if (!transient && !shield->failure)
        shield->failure = explain(shield, cause);
    ERR_clear_error();
    errno = transient ? EAGAIN : EPROTO;
    return -1;
}

int shield_shake_hands(struct shield *shield, int fd)
{
    if (SSL_get_fd(shield->ssl) < 0)
        SSL_set_fd(shield->ssl, fd);
    const int result = SSL_do_handshake(prepared(shield));
    shield->established = result == 1;
    if (shield->established)
        return 0;
    note_setback(shield, result);
    if (shield->failure)
        return -1;
    return SSL_want_write(shield->ssl) ? IBID_WRITABLE : IBID_READABLE;
}

ssize_t shield_receive(struct shield *shield, char *place, size_t room)
{
    size_t size;

    if (SSL_read_ex(prepared(shield), place, room, &size))
        return (ssize_t)size;
    if (SSL_get_error(shield->ssl, 0) != SSL_ERROR_ZERO_RETURN)
        return note_setback(shield, 0);
    /* Told to accept a bare close, OpenSSL accepts one anywhere. "RB" means that it was reading a body. */
    if (!SSL_has_pending(shield->ssl) && strcmp(SSL_rstate_string(shield->ssl), "RB") != 0)
        return 0;
    if (!shield->failure)
        shield->failure = ibid_format("it closed the connection in the middle of a TLS record");
    errno = EPROTO;
    return -1;
}

ssize_t shield_send(struct shield *shield, struct ibid_span bytes)
{
    size_t sent = 0;

    for (size_t size; sent < bytes.size; sent += size)
        if (!SSL_write_ex(prepared(shield), bytes.data + sent, bytes.size - sent, &size))
            break;
    if (sent < bytes.size)
        note_setback(shield, 0);
    return shield->failure ? -1 : (ssize_t)sent;
}

int shield_end(struct shield *shield)
{
    /* Called again after it has succeeded, SSL_shutdown would read, and discard what it found. */
    if (shield->ended || shield->failure || !shield->established)
        return 0;
    const int result = SSL_shutdown(prepared(shield));
    shield->ended = result >= 0;
    return shield->ended ? 0 : note_setback(shield, result);
}

void shield_accept_bare_close(struct shield *shield)
{
    SSL_set_options(shield->ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
}

const char *shield_failure(const struct shield *shield)
{
    return shield->failure;
}
