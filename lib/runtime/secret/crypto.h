/* The few primitives that ibid takes from OpenSSL. Any thread may call them. They fail only for want of
 * memory or of randomness, and then the node exits. */
#ifndef RUNTIME_SECRET_CRYPTO_H
#define RUNTIME_SECRET_CRYPTO_H

#include <ibid/crypto.h>

enum { DIGEST_SIZE = IBID_DIGEST_SIZE, KEY_SIZE = IBID_KEY_SIZE, TAG_SIZE = 16 };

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

#endif
