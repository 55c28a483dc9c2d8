/* Names for content. Every blob's CID is version 1, raw, SHA-256, so only its digest varies. */
#ifndef FILES_FORMAT_CID_H
#define FILES_FORMAT_CID_H

#include <ibid/buffer.h>

#define CID_PREFIX "\x01\x55\x12\x20"
enum { DIGEST_SIZE = 32, CID_PREFIX_SIZE = 4, CID_SIZE = CID_PREFIX_SIZE + DIGEST_SIZE };

/* So much of a digest names a blob on a link. Two of a folder's blobs would need 2^48 tries to share it. */
enum { SHORT_ID_SIZE = 12 };

struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

struct digest digest_of(struct ibid_span bytes);
void cid_of(const struct digest *digest, uint8_t cid[CID_SIZE]);

static inline bool digests_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* Lower case with no padding. The caller frees it. */
char *base32_of(struct ibid_span bytes);

/* Takes either case. Returns how many bytes it wrote, or 0 if the text is not base32 or is too long. */
size_t base32_read(struct ibid_span text, uint8_t *bytes, size_t room);

/* As people and JSON see a CID. The caller frees it. */
char *cid_text(struct ibid_span cid);

#endif
