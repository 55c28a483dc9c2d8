#include "runtime/secret/crypto.h"

#include <ibid/log.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>

enum { NONCE_SIZE = IBID_SEAL_OVERHEAD - TAG_SIZE };

struct signer {
    EVP_MAC_CTX *mac;
};

static void require(int result)
{
    if (result <= 0) {
        ibid_log(IBID_ERROR, "OpenSSL failed: %s", ERR_error_string(ERR_get_error(), (char[256]){0}));
        _Exit(EXIT_FAILURE);
    }
}

static const unsigned char *bytes_of(struct ibid_span span)
{
    return (const unsigned char *)span.data;
}

void ibid_random_fill(void *place, size_t size)
{
    require(RAND_bytes(place, (int)size));
}

/* Looking the algorithm up takes longer than hashing a request. */
static EVP_MD *sha256_algorithm;

static void fetch_sha256(void)
{
    sha256_algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
}

void ibid_sha256(struct ibid_span bytes, uint8_t digest[DIGEST_SIZE])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fetch_sha256);
    require(EVP_Digest(bytes.data, bytes.size, digest, NULL, sha256_algorithm, NULL));
}

void derive_key(const uint8_t secret[KEY_SIZE], const char *label, uint8_t *key, size_t size)
{
    EVP_KDF *algorithm = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *kdf = EVP_KDF_CTX_new(algorithm);
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)"SHA256", 6),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret, KEY_SIZE),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)label, strlen(label)),
        OSSL_PARAM_END,
    };

    require(EVP_KDF_derive(kdf, key, size, parameters));
    EVP_KDF_CTX_free(kdf);
    EVP_KDF_free(algorithm);
}

struct signer *signer_new(const uint8_t key[KEY_SIZE])
{
    struct signer *signer = ibid_alloc(sizeof *signer);
    EVP_MAC *algorithm = ibid_allocated(EVP_MAC_fetch(NULL, "HMAC", NULL));
    const OSSL_PARAM parameters[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 6),
                                     OSSL_PARAM_END};

    signer->mac = ibid_allocated(EVP_MAC_CTX_new(algorithm));
    EVP_MAC_free(algorithm);
    require(EVP_MAC_init(signer->mac, key, KEY_SIZE, parameters));
    return signer;
}

void signer_free(struct signer *signer)
{
    if (signer)
        EVP_MAC_CTX_free(signer->mac);
    free(signer);
}

void signer_sign(struct signer *signer, struct ibid_span first, struct ibid_span second,
                 uint8_t tag[TAG_SIZE])
{
    uint8_t whole[DIGEST_SIZE];
    size_t size;

    require(EVP_MAC_init(signer->mac, NULL, 0, NULL));
    require(EVP_MAC_update(signer->mac, bytes_of(first), first.size));
    require(EVP_MAC_update(signer->mac, bytes_of(second), second.size));
    require(EVP_MAC_final(signer->mac, whole, &size, sizeof whole));
    memcpy(tag, whole, TAG_SIZE);
}

bool signer_verify(struct signer *signer, struct ibid_span first, struct ibid_span second,
                   const uint8_t tag[TAG_SIZE])
{
    uint8_t expected[TAG_SIZE];

    signer_sign(signer, first, second, expected);
    return CRYPTO_memcmp(expected, tag, TAG_SIZE) == 0;
}

void ibid_seal(const uint8_t key[KEY_SIZE], struct ibid_span plain, struct ibid_buffer *out)
{
    const size_t size = NONCE_SIZE + plain.size + TAG_SIZE;
    unsigned char *nonce = (unsigned char *)ibid_buffer_reserve(out, size);
    unsigned char *tag = nonce + NONCE_SIZE + plain.size;
    EVP_CIPHER_CTX *cipher = ibid_allocated(EVP_CIPHER_CTX_new());
    int written;

    ibid_random_fill(nonce, NONCE_SIZE);
    require(EVP_EncryptInit(cipher, EVP_aes_256_gcm(), key, nonce));
    require(EVP_EncryptUpdate(cipher, nonce + NONCE_SIZE, &written, bytes_of(plain), (int)plain.size));
    require(EVP_EncryptFinal_ex(cipher, tag, &written));
    require(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag));
    EVP_CIPHER_CTX_free(cipher);
    out->size += size;
}

bool ibid_unseal(const uint8_t key[KEY_SIZE], struct ibid_span sealed, struct ibid_buffer *out)
{
    if (sealed.size < NONCE_SIZE + TAG_SIZE)
        return false;
    const size_t size = sealed.size - NONCE_SIZE - TAG_SIZE;
    const unsigned char *nonce = bytes_of(sealed);
    unsigned char *plain = (unsigned char *)ibid_buffer_reserve(out, size);
    EVP_CIPHER_CTX *cipher = ibid_allocated(EVP_CIPHER_CTX_new());
    int written;

    require(EVP_DecryptInit(cipher, EVP_aes_256_gcm(), key, nonce));
    require(EVP_DecryptUpdate(cipher, plain, &written, nonce + NONCE_SIZE, (int)size));
    require(
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, (void *)(nonce + NONCE_SIZE + size)));
    const bool genuine = EVP_DecryptFinal_ex(cipher, plain + size, &written) > 0;
    EVP_CIPHER_CTX_free(cipher);
    if (genuine)
        out->size += size;
    return genuine;
}
