#include "tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

struct tls {
    SSL *ssl;
    struct ibid_buffer unsent;
    bool has_begun;
};

static const char *take_error(void)
{
    const unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    ERR_clear_error();
    return reason ? reason : "it closed the connection";
}

static bool load_files(SSL_CTX *context, const struct tls_files *files, struct ibid_error *error)
{
    /* With no passphrase to try, OpenSSL would ask at the terminal. */
    static char no_passphrase[] = "";

    SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
    SSL_CTX_set_default_verify_paths(context);
    ERR_clear_error();
    if (files->ca && !SSL_CTX_load_verify_file(context, files->ca))
        return ibid_fail(error, "cannot use ca_file %s: %s", files->ca, take_error());
    if (files->cert && !SSL_CTX_use_certificate_chain_file(context, files->cert))
        return ibid_fail(error, "cannot use cert_file %s: %s", files->cert, take_error());
    if (files->key && !SSL_CTX_use_PrivateKey_file(context, files->key, SSL_FILETYPE_PEM))
        return ibid_fail(error, "cannot use key_file %s: %s", files->key, take_error());
    return true;
}

static bool expect_host(SSL *ssl, const char *host, struct ibid_error *error)
{
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) ||
           (SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host)) ||
           ibid_fail(error, "cannot ask for a certificate for %s: %s", host, take_error());
}

struct tls *tls_new(const struct tls_files *files, const char *host, struct ibid_error *error)
{
    SSL_CTX *context = ibid_allocated(SSL_CTX_new(TLS_client_method()));
    struct tls *tls = ibid_alloc(sizeof *tls);

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (load_files(context, files, error))
        tls->ssl = ibid_allocated(SSL_new(context));
    SSL_CTX_free(context);
    if (!tls->ssl || !expect_host(tls->ssl, host, error)) {
        tls_free(tls);
        return NULL;
    }
    SSL_set_bio(tls->ssl, ibid_allocated(BIO_new(BIO_s_mem())), ibid_allocated(BIO_new(BIO_s_mem())));
    SSL_set_connect_state(tls->ssl);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    ibid_buffer_free(&tls->unsent);
    free(tls);
}

bool tls_is_established(const struct tls *tls)
{
    return SSL_is_init_finished(tls->ssl);
}

void tls_send(struct tls *tls, struct ibid_span plain, struct ibid_buffer *out)
{
    BIO *wire = SSL_get_wbio(tls->ssl);
    size_t size;

    if (!tls->has_begun)
        SSL_do_handshake(tls->ssl);
    tls->has_begun = true;
    ibid_buffer_add(&tls->unsent, plain);
    if (tls->unsent.size && tls_is_established(tls) &&
        SSL_write_ex(tls->ssl, tls->unsent.data, tls->unsent.size, &size))
        ibid_buffer_free(&tls->unsent);
    const size_t ready = BIO_ctrl_pending(wire);
    if (ready && BIO_read_ex(wire, ibid_buffer_reserve(out, ready), ready, &size))
        out->size += size;
}

bool tls_receive(struct tls *tls, struct ibid_span bytes, struct ibid_buffer *plain, struct ibid_error *error)
{
    enum { ROOM = SSL3_RT_MAX_PLAIN_LENGTH };
    size_t size;

    BIO_write_ex(SSL_get_rbio(tls->ssl), bytes.data, bytes.size, &size);
    ERR_clear_error();
    while (SSL_read_ex(tls->ssl, ibid_buffer_reserve(plain, ROOM), ROOM, &size))
        plain->size += size;
    if (SSL_get_error(tls->ssl, 0) == SSL_ERROR_WANT_READ)
        return true;

    const long verdict = SSL_get_verify_result(tls->ssl);
    const char *why = take_error();
    if (verdict != X509_V_OK)
        return ibid_fail(error, "its certificate is refused: %s", X509_verify_cert_error_string(verdict));
    return ibid_fail(error, "TLS ended: %s", why);
}

bool tls_begins_with(char byte)
{
    return byte == SSL3_RT_HANDSHAKE || byte == SSL3_RT_ALERT;
}
