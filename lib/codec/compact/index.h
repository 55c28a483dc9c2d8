/* Finds the base's tokens by a hash of some part of them, nearest to a given place first. */
#ifndef CODEC_COMPACT_INDEX_H
#define CODEC_COMPACT_INDEX_H

#include "codec/compact/pass.h"

#include <ibid/hash.h>

/* The low bits of ibid_hash_span take no notice of the last bytes of a word, so they need one more step. */
static inline uint64_t hash_well(uint64_t seed, struct ibid_span span)
{
    return ibid_hash_step(ibid_hash_span(seed, span), 0);
}

/* Gives a token's hash, or 0 to leave it out. */
typedef uint32_t token_hasher(const struct pass *pass, size_t number);

/* Set `hash` and zero the rest. It is built when first asked. */
struct token_index {
    token_hasher *hash;
    uint32_t *hashes;
    uint32_t *starts; /* of each bucket in `tokens` */
    uint32_t *tokens; /* by bucket, then in order */
    uint32_t mask;
};

/* Fills `found` with the nearest tokens that hash like token `like`: one before `place`, and one at or after
 * it. Returns how many there were. */
size_t token_index_find(struct token_index *index, const struct pass *pass, size_t like, size_t place,
                        size_t found[2]);

void token_index_free(struct token_index *index);

#endif
