/* The few primitives that ibid takes from OpenSSL. Any thread may call them. They fail only for want of
 * memory or of randomness, and then the node exits. */
#ifndef RUNTIME_SECRET_CRYPTO_H
#define RUNTIME_SECRET_CRYPTO_H

#include <ibid/crypto.h>

enum { DIGEST_SIZE = 32, KEY_SIZE = 32, TAG_SIZE = 16 };

void sha256(struct ibid_span bytes, uint8_t digest[DIGEST_SIZE]);

/* HKDF-SHA-256 with no salt. */
void derive_key(const uint8_t secret[KEY_SIZE], const char *label, uint8_t *key, size_t size);

/* HMAC-SHA-256 cut to TAG_SIZE, with its key prepared once. One thread at a time may use it. */
struct signer *signer_new(const uint8_t key[KEY_SIZE]);
/* Accepts NULL. */
void signer_free(struct signer *signer);
/* Signs `first` followed by `second`. */
void signer_sign(struct signer *signer, struct ibid_span first, struct ibid_span second,
                 uint8_t tag[TAG_SIZE]);
/* Compares in constant time. */
bool signer_verify(struct signer *signer, struct ibid_span first, struct ibid_span second,
                   const uint8_t tag[TAG_SIZE]);

/* AES-256-GCM. Adds a random nonce, the encrypted bytes and their tag to `out`. */
void seal(const uint8_t key[KEY_SIZE], struct ibid_span plain, struct ibid_buffer *out);
/* Adds the plain bytes to `out`, or returns false if `sealed` was changed or has another key. */
bool unseal(const uint8_t key[KEY_SIZE], struct ibid_span sealed, struct ibid_buffer *out);

#endif
