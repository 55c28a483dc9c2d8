/* A stream's data, a chunk at a time, each compressed against those before it when that helps. Only a short
 * history is kept, and no compressor's state, so thousands of streams can be open. */
#ifndef LINK_WIRE_CHUNKS_H
#define LINK_WIRE_CHUNKS_H

#include <ibid/buffer.h>

enum { MAX_CHUNK_SIZE = 64 << 10 };

/* One direction of a stream, at either end. A zeroed one is ready. */
struct chunks {
    struct ibid_buffer history;
    size_t pause; /* bytes to send as they are, after a chunk that would not shrink */
    size_t pause_left;
};

/* Adds to `out` a chunk made from the front of `data`, of about `room` bytes. Returns how much of `data` it
 * took, and says whether it is compressed. */
size_t chunks_write(struct chunks *chunks, struct ibid_span data, size_t room, bool may_compress,
                    struct ibid_buffer *out, bool *compressed);

/* Turns `chunk` into its data, which may lie in `scratch`. False if it is malformed. */
bool chunks_read(struct chunks *chunks, struct ibid_span *chunk, bool compressed,
                 struct ibid_buffer *scratch);

void chunks_free(struct chunks *chunks);

#endif
