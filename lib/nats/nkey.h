/* NATS's Ed25519 keys. A seed is the private half, and is never sent: it only signs the server's nonce. */
#ifndef IBID_NATS_NKEY_H
#define IBID_NATS_NKEY_H

#include <ibid/log.h>

enum { NKEY_SIZE = 32 };

struct nkey {
    unsigned char private_key[NKEY_SIZE];
};

/* The word in `text` that looks like a seed, even a mistyped one. Empty if there is none. */
struct ibid_span nkey_find_seed(struct ibid_span text);

/* Takes only a user's seed. The error does not repeat it. */
bool nkey_read(struct nkey *key, struct ibid_span seed, struct ibid_error *error);

struct nkey_proof {
    char public_key[57]; /* as NATS spells one */
    char signature[89];  /* in base64 */
};

struct nkey_proof nkey_sign(const struct nkey *key, struct ibid_span nonce);

#endif
