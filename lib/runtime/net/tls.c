#include "runtime/net/tls.h"

#include "runtime/net/tls_stream.h"

#include <errno.h>
#include <ibid/socket.h>
#include <openssl/err.h>
#include <stdlib.h>

const char *tls_take_error(void)
{
    const unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static struct ibid_tls *tls_new(void)
{
    struct ibid_tls *tls = ibid_alloc(sizeof *tls);

    ERR_clear_error();
    tls->context = ibid_allocated(SSL_CTX_new(TLS_method()));
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    /* So that, after the handshake, a read never has to write nor a write to read. */
    SSL_CTX_set_options(tls->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls->context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                       SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(tls->context, SSL_SESS_CACHE_OFF);
    return tls;
}

void ibid_tls_free(struct ibid_tls *tls)
{
    if (tls)
        SSL_CTX_free(tls->context);
    free(tls);
}

static bool fail_to_load(struct ibid_error *error, const char *option, const char *file, const char *wanted)
{
    const bool unreadable = ERR_SYSTEM_ERROR(ERR_peek_error());
    const char *why = tls_take_error();

    if (unreadable)
        return ibid_fail(error, "\"%s\": cannot read %s: %s", option, file, why);
    return ibid_fail(error, "\"%s\": %s holds no usable %s in PEM form (%s)", option, file, wanted, why);
}

/* They are large, so the process has one copy. */
static bool trust_system_roots(SSL_CTX *context, struct ibid_error *error)
{
    static X509_STORE *roots;

    if (!roots) {
        /* OpenSSL passes over a file that it cannot open, and we would keep the empty result. */
        errno = 0;
        SSL_CTX_set_default_verify_paths(context);
        if (errno == EMFILE || errno == ENFILE)
            return ibid_fail(error, "cannot read the system's root certificates: %s", strerror(errno));
        roots = SSL_CTX_get_cert_store(context);
        X509_STORE_up_ref(roots);
    }
    SSL_CTX_set1_cert_store(context, roots);
    return true;
}

static bool trust_file(SSL_CTX *context, const char *file, struct ibid_error *error)
{
    /* Whatever the file holds is trusted, be it a root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return SSL_CTX_load_verify_file(context, file) || fail_to_load(error, "ca_file", file, "certificate");
}

static int verify(X509_STORE_CTX *chain, void *unused)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());

    (void)unused;
    return tls_stream_verify(SSL_get_app_data(ssl), chain);
}

static struct ibid_tls *client_new(void)
{
    struct ibid_tls *tls = tls_new();

    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(tls->context, verify, NULL);
    return tls;
}

struct ibid_tls *ibid_tls_for_pinned(const char *fingerprint, struct ibid_error *error)
{
    struct certificate_pin pin = {.is_set = true};
    size_t size = 0;

    if (!OPENSSL_hexstr2buf_ex(pin.digest, sizeof pin.digest, &size, fingerprint, ':') ||
        size != sizeof pin.digest) {
        ERR_clear_error();
        ibid_fail(error, "a SHA-256 fingerprint is 64 hexadecimal digits, with or without colons");
        return NULL;
    }
    struct ibid_tls *tls = client_new();
    tls->pin = pin;
    return tls;
}

struct ibid_tls *ibid_tls_for_client(const char *ca_file, struct ibid_error *error)
{
    struct ibid_tls *tls = client_new();

    if (ca_file ? trust_file(tls->context, ca_file, error) : trust_system_roots(tls->context, error))
        return tls;
    ibid_tls_free(tls);
    return NULL;
}

/* Left alone, OpenSSL would ask at the terminal. */
static int refuse_passphrase(char *place, int room, int writing, void *asked)
{
    (void)writing;
    memset(place, 0, (size_t)room);
    *(bool *)asked = true;
    return -1;
}

static bool load_identity(SSL_CTX *context, const char *cert_file, const char *key_file,
                          struct ibid_error *error)
{
    bool encrypted = false;

    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    const bool has_key = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM);
    const bool has_both = has_key && SSL_CTX_use_certificate_chain_file(context, cert_file);
    SSL_CTX_set_default_passwd_cb(context, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);

    if (encrypted)
        return ibid_fail(error, "\"key_file\": %s is encrypted; `openssl pkey` can remove its passphrase",
                         key_file);
    if (!has_key)
        return fail_to_load(error, "key_file", key_file, "private key");
    if (!has_both)
        return fail_to_load(error, "cert_file", cert_file, "certificate");
    return SSL_CTX_check_private_key(context) ||
           ibid_fail(error, "\"key_file\": %s is not the key of the certificate in %s", key_file, cert_file);
}

struct ibid_tls *ibid_tls_for_server(const char *cert_file, const char *key_file, struct ibid_error *error)
{
    struct ibid_tls *tls = tls_new();

    if (load_identity(tls->context, cert_file, key_file, error))
        return tls;
    ibid_tls_free(tls);
    return NULL;
}
