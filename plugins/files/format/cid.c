#include "cid.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz234567";
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = ibid_allocated(EVP_MD_fetch(NULL, "SHA256", NULL));
}

struct digest digest_of(struct ibid_span bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct digest digest;

    pthread_once(&once, fetch_sha256);
    ibid_allocated(EVP_Digest(bytes.data, bytes.size, digest.bytes, NULL, sha256, NULL) ? &digest : NULL);
    return digest;
}

void cid_of(const struct digest *digest, uint8_t cid[CID_SIZE])
{
    static const uint8_t prefix[CID_PREFIX_SIZE] = CID_PREFIX;

    memcpy(cid, prefix, sizeof prefix);
    memcpy(cid + sizeof prefix, digest->bytes, DIGEST_SIZE);
}

char *base32_of(struct ibid_span bytes)
{
    char *text = ibid_alloc((8 * bytes.size + 4) / 5 + 1);

    for (size_t bit = 0; bit < 8 * bytes.size; bit += 5) {
        const size_t at = bit / 8;
        const unsigned pair =
            (unsigned)(uint8_t)bytes.data[at] << 8 | (at + 1 < bytes.size ? (uint8_t)bytes.data[at + 1] : 0U);
        text[bit / 5] = alphabet[pair >> (11 - bit % 8) & 31];
    }
    return text;
}

size_t base32_read(struct ibid_span text, uint8_t *bytes, size_t room)
{
    unsigned held = 0;
    unsigned bits = 0;
    size_t size = 0;

    if (5 * text.size / 8 > room)
        return 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *found = memchr(alphabet, tolower((unsigned char)text.data[i]), sizeof alphabet - 1);
        if (!found)
            return 0;
        held = held << 5 | (unsigned)(found - alphabet);
        if ((bits += 5) >= 8)
            bytes[size++] = (uint8_t)(held >> (bits -= 8));
    }
    return size;
}

char *cid_text(struct ibid_span cid)
{
    char *digits = base32_of(cid);
    char *text = ibid_format("b%s", digits);

    free(digits);
    return text;
}
