#include "cli/estimate/baselines.h"

#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

enum { TLS_RECORD_OVERHEAD = 22, TLS_RECORD_SIZE = 16 << 10 };

/* zstd travels in ibid's frames: those of an unchanged exchange, and a header for each changed message. */
enum { REQUEST_FRAME = 25, REPLY_FRAME = 29, PAYLOAD_HEADER = 12 };

size_t gzip_size(struct ibid_span body)
{
    enum { LEVEL = 6, ZLIB_WRAPPER = 6, GZIP_WRAPPER = 18 };
    uLongf size = compressBound(body.size);
    Bytef *out = ibid_resize(NULL, size, 1);

    /* With this much room, it can fail only for want of memory. */
    ibid_allocated(compress2(out, &size, (const Bytef *)body.data, body.size, LEVEL) == Z_OK ? out : NULL);
    free(out);
    return size - ZLIB_WRAPPER + GZIP_WRAPPER;
}

static size_t zstd_size(struct ibid_span text, struct ibid_span dictionary)
{
    enum { LEVEL = 19 };
    const size_t room = ZSTD_compressBound(text.size);
    void *out = ibid_resize(NULL, room, 1);
    ZSTD_CCtx *context = ibid_allocated(ZSTD_createCCtx());

    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_refPrefix(context, dictionary.data, dictionary.size);
    const size_t size = ZSTD_compress2(context, out, room, text.data, text.size);
    ibid_allocated(ZSTD_isError(size) ? NULL : out);
    ZSTD_freeCCtx(context);
    free(out);
    return size;
}

/* Leaves the message's text in `last`. */
static size_t zstd_message_size(const struct message *message, struct ibid_buffer *last)
{
    struct ibid_buffer text = {0};

    text_begin(&text, &message->head);
    text_add_headers(&text, message->head.headers, "Date", NULL);
    text_end_head(&text);
    ibid_buffer_add(&text, message->body);
    const size_t size = ibid_span_equal(ibid_buffer_span(&text), ibid_buffer_span(last))
                            ? 0
                            : PAYLOAD_HEADER + zstd_size(ibid_buffer_span(&text), ibid_buffer_span(last));
    ibid_buffer_free(last);
    *last = text;
    return size;
}

void baselines_measure(struct baselines *baselines, const struct message *request,
                       const struct message *reply, struct cost costs[WAYS])
{
    const size_t asked = head_http_size(&request->head) + request->body.size;
    const size_t head = head_http_size(&reply->head);
    const size_t gzipped = gzip_size(reply->body);

    costs[WAY_HTTP] = (struct cost){asked, head + reply->body.size};
    costs[WAY_GZIP] = (struct cost){asked, head + MIN(reply->body.size, gzipped)};
    costs[WAY_ZSTD] = (struct cost){REQUEST_FRAME + zstd_message_size(request, &baselines->request),
                                    REPLY_FRAME + zstd_message_size(reply, &baselines->reply)};
}

void baselines_free(struct baselines *baselines)
{
    ibid_buffer_free(&baselines->request);
    ibid_buffer_free(&baselines->reply);
}

size_t cost_with_tls(struct cost cost)
{
    const size_t records = howmany(cost.request, TLS_RECORD_SIZE) + howmany(cost.reply, TLS_RECORD_SIZE);

    return cost.request + cost.reply + records * TLS_RECORD_OVERHEAD;
}
