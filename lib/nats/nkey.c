#include "nkey.h"

#include <ibid/memory.h>
#include <openssl/evp.h>

/* A key is spelled in base32, as its role, its bytes, and a little-endian CRC-16/XMODEM of both. The roles
 * are such that a user's public key begins with U, and its seed with SU. */
#define BASE32 "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
#define ROLES "UAONCX"

enum { DIGIT_BITS = 5, CRC_SIZE = 2, SIGNATURE_SIZE = 64 };
enum { USER_ROLE = ('U' - 'A') << 3, SEED_ROLE_SIZE = 2, SEED_DIGITS = 58, LEAST_SEED_DIGITS = 40 };

static unsigned crc_of(const unsigned char *bytes, size_t size)
{
    unsigned crc = 0;

    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned)bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
    }
    return crc;
}

static bool is_among(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

struct ibid_span nkey_find_seed(struct ibid_span text)
{
    for (size_t at = 0, end; at < text.size; at = end + 1) {
        for (end = at; end < text.size && is_among(text.data[end], BASE32);)
            end++;
        const char *word = text.data + at;
        if (end - at >= LEAST_SEED_DIGITS && word[0] == 'S' && is_among(word[1], ROLES) && word[2] == 'A')
            return ibid_span(word, end - at);
    }
    return IBID_SPAN("");
}

/* Fills the zeroed `bytes` from the front of `digits`, all of which must be of base32. */
static void base32_read(const char *digits, unsigned char *bytes, size_t size)
{
    static const char alphabet[] = BASE32;

    for (size_t bit = 0; bit < 8 * size; bit++) {
        const size_t value = (size_t)(strchr(alphabet, digits[bit / DIGIT_BITS]) - alphabet);
        bytes[bit / 8] |=
            (unsigned char)((value >> (DIGIT_BITS - 1 - bit % DIGIT_BITS) & 1) << (7 - bit % 8));
    }
}

/* `size` must be a multiple of 5. */
static void base32_write(const unsigned char *bytes, size_t size, char *digits)
{
    unsigned value = 0;

    for (size_t bit = 0; bit < 8 * size; bit++) {
        value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
        digits[bit / DIGIT_BITS] = BASE32[value % (1U << DIGIT_BITS)];
    }
}

bool nkey_read(struct nkey *key, struct ibid_span seed, struct ibid_error *error)
{
    enum { CRC_AT = SEED_ROLE_SIZE + NKEY_SIZE };
    unsigned char bytes[CRC_AT + CRC_SIZE] = {0};

    if (seed.size != SEED_DIGITS || nkey_find_seed(seed).size != SEED_DIGITS)
        return ibid_fail(error, "its seed is damaged: a seed is %d capital letters and digits", SEED_DIGITS);
    if (!ibid_span_starts_with(seed, "SU"))
        return ibid_fail(error, "its seed is not a user's; a user's begins with SU");
    base32_read(seed.data, bytes, sizeof bytes);
    if (crc_of(bytes, CRC_AT) != (bytes[CRC_AT] | (unsigned)bytes[CRC_AT + 1] << 8))
        return ibid_fail(error, "its seed is damaged: the checksum is wrong");
    memcpy(key->private_key, bytes + SEED_ROLE_SIZE, NKEY_SIZE);
    return true;
}

struct nkey_proof nkey_sign(const struct nkey *key, struct ibid_span nonce)
{
    enum { CRC_AT = 1 + NKEY_SIZE };
    EVP_PKEY *pair =
        ibid_allocated(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->private_key, NKEY_SIZE));
    EVP_MD_CTX *signer = ibid_allocated(EVP_MD_CTX_new());
    unsigned char public_key[CRC_AT + CRC_SIZE] = {USER_ROLE};
    unsigned char signature[SIGNATURE_SIZE] = {0};
    struct nkey_proof proof = {0};

    EVP_PKEY_get_raw_public_key(pair, public_key + 1, &(size_t){NKEY_SIZE});
    const unsigned crc = crc_of(public_key, CRC_AT);
    public_key[CRC_AT] = (unsigned char)crc;
    public_key[CRC_AT + 1] = (unsigned char)(crc >> 8);
    base32_write(public_key, sizeof public_key, proof.public_key);

    EVP_DigestSignInit(signer, NULL, NULL, NULL, pair);
    EVP_DigestSign(signer, signature, &(size_t){sizeof signature}, (const unsigned char *)nonce.data,
                   nonce.size);
    EVP_EncodeBlock((unsigned char *)proof.signature, signature, sizeof signature);
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(pair);
    return proof;
}
