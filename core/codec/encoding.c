#include "codec/encoding.h"

#include "codec/squeeze.h"
#include "codec/typed.h"

/* Each is about a millisecond of work. */
enum { HEAVY_WHOLE_SIZE = 2048, HEAVY_DIFF_SIZE = 64 << 10 };

void encoding_begin(struct encoding *encoding, const struct dialect *dialect, struct document *document,
                    struct document *base)
{
    encoding->dialect = dialect;
    encoding->document = document_hold(document);
    encoding->base = document_hold(base);
    if (base)
        document_layout(base, &dialect->handlers);
}

static void finish(struct encoding *encoding, struct document *document, enum form form)
{
    encoding->document = document_hold(document);
    encoding->packet.form = form;
    encoding->done = true;
}

void encoding_finish_named(struct encoding *encoding, struct document *document)
{
    finish(encoding, document, FORM_NAMED);
}

void encoding_finish_raw(struct encoding *encoding, struct document *document)
{
    finish(encoding, document, FORM_RAW);
    encoding->packet.status = document->message.head.status;
    encoding->packet.headers = document->message.head.headers;
    encoding->packet.bytes = document_is_reply(document) ? document->message.body : document->text;
}

/* Strict has no way for one reply to pass another that is being coded, and LZ4 is quick. */
bool encoding_is_heavy(const struct encoding *encoding)
{
    return !encoding->done && encoding->dialect->compact &&
           encoding->document->text.size > (encoding->base ? HEAVY_DIFF_SIZE : HEAVY_WHOLE_SIZE);
}

/* A whole message is sent once, so it is worth much more time than a diff. */
static int zstd_level(size_t size, bool whole)
{
    if (size > 2 << 20)
        return 5;
    return whole && size <= 256 << 10 ? 19 : 9;
}

static void run_compact(struct encoding *encoding)
{
    const struct ibid_span text = encoding->document->text;
    const struct document *base = encoding->base;

    squeeze(text, base ? base->text : IBID_SPAN(""), zstd_level(text.size, !base), &encoding->bytes);
    if (encoding->bytes.size >= text.size)
        encoding->packet.form = FORM_PLAIN;
    else
        encoding->packet.form = base ? FORM_ZSTD_DIFF : FORM_ZSTD;
}

void encoding_run(struct encoding *encoding)
{
    const struct layout *layout = document_layout(encoding->document, &encoding->dialect->handlers);
    struct packet *packet = &encoding->packet;

    if (encoding->dialect->compact) {
        run_compact(encoding);
    } else {
        const struct document *base = layout->opaque ? NULL : encoding->base;
        typed_encode(base, encoding->document, encoding->template_id, &encoding->bytes);
        packet->form = base ? FORM_TYPED_DIFF : FORM_TYPED;
    }
    packet->bytes =
        packet->form == FORM_PLAIN ? encoding->document->text : ibid_buffer_span(&encoding->bytes);
    encoding->done = true;
}

void encoding_clear(struct encoding *encoding)
{
    document_release(encoding->document);
    document_release(encoding->base);
    ibid_buffer_free(&encoding->bytes);
    *encoding = (struct encoding){0};
}

static bool rebuild(const struct packet *packet, const struct document *base, struct ibid_buffer *text)
{
    switch (packet->form) {
    case FORM_RAW:
    case FORM_PLAIN:
        if (packet->status) {
            text_begin(text, &(struct ibid_head){.status = packet->status});
            ibid_buffer_add(text, packet->headers);
            text_end_head(text);
        }
        ibid_buffer_add(text, packet->bytes);
        return true;
    case FORM_ZSTD:
    case FORM_ZSTD_DIFF:
        return unsqueeze(packet->bytes, base ? base->text : IBID_SPAN(""), MAX_TEXT_SIZE, text);
    case FORM_TYPED:
    case FORM_TYPED_DIFF:
        return typed_decode(base, packet->bytes, text);
    default:
        return false;
    }
}

struct document *packet_decode(const struct packet *packet, const struct dialect *dialect,
                               struct document *base)
{
    struct ibid_buffer text = {0};

    if (base)
        document_layout(base, &dialect->handlers);
    struct document *document = rebuild(packet, base, &text) ? document_new(ibid_buffer_span(&text)) : NULL;
    ibid_buffer_free(&text);
    return document;
}
