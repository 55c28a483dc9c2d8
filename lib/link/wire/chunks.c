#include "link/wire/chunks.h"

#include "codec/codec.h"

#include <sys/param.h>

enum { HISTORY_SIZE = 32 << 10, LEVEL = 3, SMALLEST_WORTH_TRYING = 16, LONGEST_PAUSE = 4 << 20 };

/* A compressed chunk takes this many times the room in data, since it should end up about that large. */
enum { HOPED_FOR_RATIO = 8 };

static struct ibid_span last_bytes(struct ibid_span bytes, size_t most)
{
    return ibid_span_after(bytes, bytes.size - MIN(bytes.size, most));
}

static void remember(struct chunks *chunks, struct ibid_span data)
{
    struct ibid_buffer *history = &chunks->history;

    data = last_bytes(data, HISTORY_SIZE);
    ibid_buffer_drop(history, history->size - MIN(history->size, HISTORY_SIZE - data.size));
    ibid_buffer_add(history, data);
}

static bool try_compressing(struct chunks *chunks, struct ibid_span data, struct ibid_buffer *out)
{
    const size_t start = out->size;

    zstd_frame_compress(data, ibid_buffer_span(&chunks->history), LEVEL, out);
    if (out->size - start < data.size - data.size / 64) {
        chunks->pause = 0;
        return true;
    }
    out->size = start;
    /* A stream's first few bytes have no history to gain from, and that is no sign of what will follow. */
    if (chunks->history.size == HISTORY_SIZE)
        chunks->pause_left = chunks->pause = MIN(2 * chunks->pause + data.size, LONGEST_PAUSE);
    return false;
}

size_t chunks_write(struct chunks *chunks, struct ibid_span data, size_t room, bool may_compress,
                    struct ibid_buffer *out, bool *compressed)
{
    data.size = MIN(data.size, MIN(room * HOPED_FOR_RATIO, MAX_CHUNK_SIZE));
    *compressed = may_compress && !chunks->pause_left && data.size >= SMALLEST_WORTH_TRYING &&
                  try_compressing(chunks, data, out);
    if (!*compressed) {
        data.size = MIN(data.size, room);
        ibid_buffer_add(out, data);
        chunks->pause_left -= MIN(chunks->pause_left, data.size);
    }
    remember(chunks, data);
    return data.size;
}

bool chunks_read(struct chunks *chunks, struct ibid_span *chunk, bool compressed, struct ibid_buffer *scratch)
{
    if (compressed && !zstd_frame_expand(*chunk, ibid_buffer_span(&chunks->history), MAX_CHUNK_SIZE, scratch))
        return false;
    if (compressed)
        *chunk = ibid_buffer_span(scratch);
    remember(chunks, *chunk);
    return true;
}

void chunks_free(struct chunks *chunks)
{
    ibid_buffer_free(&chunks->history);
}
