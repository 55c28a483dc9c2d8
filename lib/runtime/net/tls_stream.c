#include "runtime/net/tls_stream.h"

#include "runtime/net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

struct tls_stream {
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

struct tls_stream *tls_stream_new(struct ibid_tls *tls, const char *host)
{
    struct tls_stream *tls_stream = ibid_alloc(sizeof *tls_stream);

    tls_stream->ssl = ibid_allocated(SSL_new(tls->context));
    if (host) {
        tls_stream->pin = tls->pin;
        SSL_set_app_data(tls_stream->ssl, tls_stream);
        tls_stream->host = ibid_copy(ibid_span_of(host));
        expect_host(tls_stream->ssl, tls_stream->host);
        SSL_set_connect_state(tls_stream->ssl);
    } else {
        SSL_set_accept_state(tls_stream->ssl);
    }
    return tls_stream;
}

void tls_stream_free(struct tls_stream *tls_stream)
{
    if (!tls_stream)
        return;
    SSL_free(tls_stream->ssl);
    free(tls_stream->host);
    free(tls_stream->failure);
    free(tls_stream);
}

bool tls_stream_verify(struct tls_stream *tls_stream, X509_STORE_CTX *chain)
{
    const bool has_digest =
        X509_digest(X509_STORE_CTX_get0_cert(chain), EVP_sha256(), tls_stream->shown, NULL);

    if (!tls_stream->pin.is_set)
        return X509_verify_cert(chain) > 0;
    const bool matches =
        has_digest && memcmp(tls_stream->shown, tls_stream->pin.digest, sizeof tls_stream->shown) == 0;
    X509_STORE_CTX_set_error(chain, matches ? X509_V_OK : X509_V_ERR_CERT_REJECTED);
    return matches;
}

static char *explain_verdict(const struct tls_stream *tls_stream, long verdict)
{
    const char *words = X509_verify_cert_error_string(verdict);

    if (tls_stream->pin.is_set)
        return ibid_format("its certificate is not the pinned one");
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return ibid_format("its certificate is not for %s", tls_stream->host);
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return ibid_format("its certificate is from no trusted authority (%s)", words);
    default:
        return ibid_format("its certificate is refused: %s", words);
    }
}

static char *explain_distrust(const struct tls_stream *tls_stream, long verdict)
{
    char fingerprint[2 * sizeof tls_stream->shown + 1];
    char *cause = explain_verdict(tls_stream, verdict);

    OPENSSL_buf2hexstr_ex(fingerprint, sizeof fingerprint, NULL, tls_stream->shown, sizeof tls_stream->shown,
                          '\0');
    char *text = ibid_format("%s" IBID_FINGERPRINT_IS "%s", cause, fingerprint);
    free(cause);
    return text;
}

static char *explain(const struct tls_stream *tls_stream, int cause)
{
    const long verdict = SSL_get_verify_result(tls_stream->ssl);
    const int reason = ERR_GET_REASON(ERR_peek_error());

    if (verdict != X509_V_OK)
        return explain_distrust(tls_stream, verdict);
    if (reason == SSL_R_WRONG_VERSION_NUMBER)
        return ibid_format("it does not speak TLS on that port");
    if (reason && reason != SSL_R_UNEXPECTED_EOF_WHILE_READING)
        return ibid_format("TLS failed: %s", tls_take_error());
    if (!tls_stream->established)
        return ibid_format("it hung up during the TLS handshake");
    return ibid_format("%s", cause ? strerror(cause) : "it closed the connection without ending TLS");
}

/* OpenSSL judges a call by what the thread's error queue and errno hold after it. */
static SSL *prepared(const struct tls_stream *tls_stream)
{
    ERR_clear_error();
    errno = 0;
    return tls_stream->ssl;
}

/* Sets errno for a call that gave `result`, and returns -1. */
static int note_setback(struct tls_stream *tls_stream, int result)
{
    const int cause = errno;
    const int kind = SSL_get_error(tls_stream->ssl, result);
    const bool transient = kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE;

    if (!transient && !tls_stream->failure)
        tls_stream->failure = explain(tls_stream, cause);
    ERR_clear_error();
    errno = transient ? EAGAIN : EPROTO;
    return -1;
}

int tls_stream_shake_hands(struct tls_stream *tls_stream, int fd)
{
    if (SSL_get_fd(tls_stream->ssl) < 0)
        SSL_set_fd(tls_stream->ssl, fd);
    const int result = SSL_do_handshake(prepared(tls_stream));
    tls_stream->established = result == 1;
    if (tls_stream->established)
        return 0;
    note_setback(tls_stream, result);
    if (tls_stream->failure)
        return -1;
    return SSL_want_write(tls_stream->ssl) ? IBID_WRITABLE : IBID_READABLE;
}

ssize_t tls_stream_receive(struct tls_stream *tls_stream, char *place, size_t room)
{
    size_t size;

    if (SSL_read_ex(prepared(tls_stream), place, room, &size))
        return (ssize_t)size;
    if (SSL_get_error(tls_stream->ssl, 0) != SSL_ERROR_ZERO_RETURN)
        return note_setback(tls_stream, 0);
    /* Told to accept a bare close, OpenSSL accepts one anywhere. "RB" means that it was reading a body. */
    if (!SSL_has_pending(tls_stream->ssl) && strcmp(SSL_rstate_string(tls_stream->ssl), "RB") != 0)
        return 0;
    if (!tls_stream->failure)
        tls_stream->failure = ibid_format("it closed the connection in the middle of a TLS record");
    errno = EPROTO;
    return -1;
}

ssize_t tls_stream_send(struct tls_stream *tls_stream, struct ibid_span bytes)
{
    size_t sent = 0;

    for (size_t size; sent < bytes.size; sent += size)
        if (!SSL_write_ex(prepared(tls_stream), bytes.data + sent, bytes.size - sent, &size))
            break;
    if (sent < bytes.size)
        note_setback(tls_stream, 0);
    return tls_stream->failure ? -1 : (ssize_t)sent;
}

int tls_stream_end(struct tls_stream *tls_stream)
{
    /* Called again after it has succeeded, SSL_shutdown would read, and discard what it found. */
    if (tls_stream->ended || tls_stream->failure || !tls_stream->established)
        return 0;
    const int result = SSL_shutdown(prepared(tls_stream));
    tls_stream->ended = result >= 0;
    return tls_stream->ended ? 0 : note_setback(tls_stream, result);
}

void tls_stream_accept_bare_close(struct tls_stream *tls_stream)
{
    SSL_set_options(tls_stream->ssl, SSL_OP_IGNORE_UNEXPECTED_EOF);
}

const char *tls_stream_failure(const struct tls_stream *tls_stream)
{
    return tls_stream->failure;
}
