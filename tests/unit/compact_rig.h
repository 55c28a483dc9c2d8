/* Both ends of a chain of documents, each coded against the last. */
#ifndef TESTS_COMPACT_RIG_H
#define TESTS_COMPACT_RIG_H

#include "codec/encoding.h"
#include "runner.h"

/* What the binary handler claims. Then come records of: a big-endian 2-byte key, a signed little-endian
 * 4-byte integer, an unsigned big-endian 8-byte one and a signed byte. */
#define BINARY_MAGIC "\0BIN"
enum { BINARY_RECORD_SIZE = 15 };

struct chain {
    struct dialect dialect;
    struct document *sent; /* the last at each end, or NULL */
    struct document *received;
    enum form form; /* of the last payload */
    struct ibid_buffer payload;
};

/* The binary handler, and then the real ones. */
const struct handler_list *every_handler(void);

struct chain chain_start(void);
void chain_end(struct chain *chain);

/* Codes `text` into `form` and `payload`, and leaves the chain where it was. The caller releases the result.
 */
struct document *chain_encode(struct chain *chain, struct ibid_span text);

/* What the receiver would make of these bytes, if anything. The caller releases it. */
struct document *chain_decode(const struct chain *chain, enum form form, struct ibid_span bytes);

/* Sends `text`, asserts that it and its layout arrive exactly, and returns the payload's size. */
size_t chain_send(struct chain *chain, struct ibid_span text);

/* The same for a 200 with this body, which it empties. */
size_t chain_send_body(struct chain *chain, struct ibid_buffer *body);

void add_random_bytes(struct ibid_buffer *out, uint64_t *seed, size_t count);

#endif
