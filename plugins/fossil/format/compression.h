/* Fossil's compression, for stored blobs and for messages: a big-endian plain size of 4 bytes, then zlib. */
#ifndef FOSSIL_FORMAT_COMPRESSION_H
#define FOSSIL_FORMAT_COMPRESSION_H

#include <ibid/buffer.h>
#include <ibid/log.h>

/* All add to `out`, which after a failure holds nothing of use. */
void blob_compress(struct ibid_span plain, struct ibid_buffer *out);

/* Refuses a stated size over `limit` before inflating anything. */
bool blob_uncompress(struct ibid_span compressed, size_t limit, struct ibid_buffer *out,
                     struct ibid_error *error);

/* Gives the cards of a message that is compressed, bare zlib or plain, whatever it was labelled. */
bool message_unpack(struct ibid_span body, struct ibid_buffer *out, struct ibid_error *error);

/* Whether those cards pass `size`, at no more cost than that. If so, `front` has as much of them. */
bool message_exceeds(struct ibid_span body, size_t size, struct ibid_buffer *front);

#endif
