#include "batch.h"

#include "record.h"
#include "wire.h"

#include <zstd.h>
#include <zstd_errors.h>

/* A small reply is likely to be for a slow line, where time spent compressing is time saved. */
enum { SMALL_REPLY = 256 << 10, THOROUGH_LEVEL = 12, QUICK_LEVEL = 3 };

/* zstd yields only whole blocks, so a block ends with the blob that brings it to this size. Ending one at
 * every small blob would cost more in tables than a cut could waste. */
enum { LEAST_BLOCK = 8 << 10 };

enum { MOST_WINDOW_BITS = 24, MOST_LENGTH_SIZE = 10 };

static void compress_block(ZSTD_CCtx *compressor, struct ibid_span plain, bool is_last,
                           struct ibid_buffer *reply)
{
    const size_t room = ZSTD_CStreamOutSize();
    ZSTD_inBuffer in = {plain.data, plain.size, 0};

    for (size_t unwritten = 1; unwritten;) {
        ZSTD_outBuffer out = {ibid_buffer_reserve(reply, room), room, 0};
        unwritten = ZSTD_compressStream2(compressor, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_flush);
        ibid_allocated(ZSTD_isError(unwritten) ? NULL : reply);
        reply->size += out.pos;
    }
}

void batch_write(struct ibid_span plain, struct ibid_buffer *reply)
{
    ZSTD_CCtx *compressor = ibid_allocated(ZSTD_createCCtx());
    struct ibid_reader in = {.rest = plain};

    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
                           plain.size <= SMALL_REPLY ? THOROUGH_LEVEL : QUICK_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(compressor, plain.size);
    do {
        const struct ibid_span from = in.rest;
        while (in.rest.size && from.size - in.rest.size < LEAST_BLOCK)
            take_text(&in);
        compress_block(compressor, ibid_span(from.data, from.size - in.rest.size), !in.rest.size, reply);
    } while (in.rest.size);
    ZSTD_freeCCtx(compressor);
}

struct batch_reader batch_reader_new(void)
{
    const struct batch_reader reader = {.expander = ibid_allocated(ZSTD_createDCtx())};

    ZSTD_DCtx_setParameter(reader.expander, ZSTD_d_windowLogMax, MOST_WINDOW_BITS);
    return reader;
}

void batch_reader_free(struct batch_reader *reader)
{
    ZSTD_freeDCtx(reader->expander);
    ibid_buffer_free(&reader->plain);
}

/* Only a little, so that no more is ever held than one blob needs. */
static bool expand(struct batch_reader *reader, struct ibid_span *arrived)
{
    const size_t room = ZSTD_DStreamOutSize();
    ZSTD_inBuffer in = {arrived->data, arrived->size, 0};
    ZSTD_outBuffer out = {ibid_buffer_reserve(&reader->plain, room), room, 0};
    const size_t expected = ZSTD_decompressStream(reader->expander, &out, &in);

    ibid_allocated(ZSTD_getErrorCode(expected) == ZSTD_error_memory_allocation ? NULL : reader);
    *arrived = ibid_span_after(*arrived, in.pos);
    reader->plain.size += out.pos;
    reader->has_ended = expected == 0;
    reader->is_backed_up = out.pos == room && !reader->has_ended;
    return !ZSTD_isError(expected);
}

enum batch_step batch_next(struct batch_reader *reader, struct ibid_span *arrived, struct ibid_span *blob)
{
    do {
        struct ibid_reader in = {.rest = ibid_span_after(ibid_buffer_span(&reader->plain), reader->given)};
        *blob = take_text(&in);
        if (!in.overrun) {
            reader->given = reader->plain.size - in.rest.size;
            return BATCH_BLOB;
        }
        ibid_buffer_drop(&reader->plain, reader->given);
        reader->given = 0;
        if (!arrived->size && !reader->is_backed_up)
            return BATCH_WAITING;
    } while (!reader->has_ended && reader->plain.size <= MOST_LENGTH_SIZE + MAX_BLOB_SIZE &&
             expand(reader, arrived));
    return BATCH_MALFORMED;
}

bool batch_is_whole(const struct batch_reader *reader)
{
    return reader->has_ended && reader->given == reader->plain.size;
}
