/* An account is an Ed25519 public key. Any thread may call these. */
#ifndef FILES_FORMAT_ACCOUNT_H
#define FILES_FORMAT_ACCOUNT_H

#include <ibid/buffer.h>
#include <ibid/log.h>

enum { ACCOUNT_SIZE = 32, SIGNATURE_SIZE = 64 };

struct account {
    uint8_t bytes[ACCOUNT_SIZE];
};

struct own_key {
    struct account account;
    struct evp_pkey_st *key;
};

/* Reads the node's key from `folder`, making one the first time. `own` must be zeroed. */
bool own_key_open(struct own_key *own, const char *folder, struct ibid_error *error);
void own_key_close(struct own_key *own);

void own_key_sign(const struct own_key *own, struct ibid_span message, uint8_t signature[SIGNATURE_SIZE]);
bool account_signed(const struct account *account, struct ibid_span message,
                    const uint8_t signature[SIGNATURE_SIZE]);

/* The caller frees it. */
char *account_text(const struct account *account);
bool account_read(struct ibid_span text, struct account *account, struct ibid_error *error);

static inline bool accounts_equal(const struct account *a, const struct account *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

#endif
