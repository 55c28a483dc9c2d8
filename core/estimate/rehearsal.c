#include "estimate/rehearsal.h"

#include "link/exchange/gathering.h"
#include "link/wire/frame.h"

enum { POOL_LIMIT = 256 << 20 };

void rehearsal_init(struct rehearsal *rehearsal, const struct handler_list *handlers,
                    const struct identity *identity, bool compact, enum likeness likeness)
{
    const uint8_t key[KEY_SIZE] = {0};

    *rehearsal = (struct rehearsal){
        .compact = compact, .likeness = likeness, .identity = identity, .signer = signer_new(key)};
    reference_pool_init(&rehearsal->pool, handlers, POOL_LIMIT);
    references_init(&rehearsal->ends[ROLE_ASKER], &rehearsal->pool, "far", ROLE_ASKER);
    references_init(&rehearsal->ends[ROLE_ANSWERER], &rehearsal->pool, "near", ROLE_ANSWERER);
}

void rehearsal_destroy(struct rehearsal *rehearsal)
{
    references_destroy(&rehearsal->ends[ROLE_ASKER]);
    references_destroy(&rehearsal->ends[ROLE_ANSWERER]);
    signer_free(rehearsal->signer);
}

static struct document *document_of(const struct message *message, const struct terms *terms,
                                    const char *unwanted)
{
    struct ibid_buffer text = {0};

    text_begin(&text, &message->head);
    terms_write(terms, &text);
    text_add_headers(&text, message->head.headers, unwanted, NULL);
    text_end_head(&text);
    ibid_buffer_add(&text, message->body);
    struct document *document = document_new(ibid_buffer_span(&text));
    ibid_buffer_free(&text);
    return document;
}

static struct document *request_document(const struct rehearsal *rehearsal, const struct message *request)
{
    struct ibid_buffer labels = {0};

    handlers_spell(rehearsal->pool.handlers, IBID_SPAN(""), false, &labels);
    const struct terms terms = {.semantic = true,
                                .template_id = identity_template(rehearsal->identity, request),
                                .handlers = ibid_buffer_span(&labels),
                                .exact = rehearsal->likeness == LIKENESS_EXACT};
    struct document *document = document_of(request, &terms, TERMS_HEADER);
    ibid_buffer_free(&labels);
    return document;
}

/* Writes the encoding as a frame, and reads that back into `packet`. */
static bool cross(struct encoding *encoding, struct ibid_buffer *wire, struct packet *packet)
{
    struct frame frame;

    if (!encoding->done)
        encoding_run(encoding);
    if (document_is_reply(encoding->document))
        frame_write_reply(wire, 0, &encoding->packet);
    else
        frame_write_request(wire, &encoding->packet);
    return frame_parse(ibid_span_after(ibid_buffer_span(wire), LENGTH_SIZE), &frame) &&
           frame_read_packet(&frame, packet);
}

static bool send_request(struct turn turns[2], struct document *request, struct rehearsed *result)
{
    struct encoding encoding = {0};
    struct ibid_buffer wire = {0};
    struct packet packet;

    request_plan(&turns[ROLE_ASKER], request, &encoding);
    const bool crossed = cross(&encoding, &wire, &packet) && request_receive(&turns[ROLE_ANSWERER], &packet);
    request_commit(&turns[ROLE_ASKER], &encoding);
    result->request_bytes = wire.size;
    encoding_clear(&encoding);
    ibid_buffer_free(&wire);
    return crossed;
}

static bool send_reply(struct turn turns[2], struct document *reply, enum likeness likeness,
                       struct rehearsed *result)
{
    struct encoding encoding = {0};
    struct ibid_buffer wire = {0};
    struct packet packet;

    reply_plan(&turns[ROLE_ANSWERER], reply, likeness, &encoding);
    struct document *rebuilt =
        cross(&encoding, &wire, &packet) ? reply_receive(&turns[ROLE_ASKER], &packet) : NULL;
    reply_commit(&turns[ROLE_ANSWERER], encoding.document, &encoding.packet);
    result->reply_bytes = wire.size;
    result->verdict = packet_verdict(&encoding.packet);
    result->handler = rebuilt ? rebuilt->layout->handler : NULL;
    document_release(rebuilt);
    encoding_clear(&encoding);
    ibid_buffer_free(&wire);
    return rebuilt != NULL;
}

static bool can_cross_whole(const struct document *document, struct ibid_error *error)
{
    if (!document)
        return ibid_fail(error, "a message is larger than %d MiB, or has a head that HTTP does not allow",
                         MAX_TEXT_SIZE >> 20);
    return document->text.size <= MOST_IF_SEMANTIC ||
           ibid_fail(error,
                     "a message of %zu bytes is over %d MiB, so ibid would compress it as a stream and send "
                     "no differences",
                     document->text.size, MOST_IF_SEMANTIC >> 20);
}

bool rehearse(struct rehearsal *rehearsal, const struct message *request, const struct message *reply,
              struct rehearsed *result, struct ibid_error *error)
{
    const bool is_signed = head_is_signed(&reply->head);
    const bool exact =
        is_signed || reply->head.status == 206 || ibid_headers_find(request->head.headers, "Range", NULL);
    struct document *asked = request_document(rehearsal, request);
    struct document *answered = document_of(reply, &(struct terms){0}, is_signed ? NULL : "Date");
    struct turn turns[2];
    bool crossed = can_cross_whole(asked, error) && can_cross_whole(answered, error);

    for (int role = 0; role < 2; role++)
        turns[role] = (struct turn){.references = &rehearsal->ends[role],
                                    .signer = rehearsal->signer,
                                    .dialect.compact = rehearsal->compact};
    if (crossed && !(send_request(turns, asked, result) &&
                     send_reply(turns, answered, exact ? LIKENESS_EXACT : rehearsal->likeness, result)))
        crossed = ibid_fail(error, "a message was not rebuilt as it was sent; a handler must split the same "
                                   "bytes the same way each time");
    turn_close(&turns[ROLE_ASKER]);
    turn_close(&turns[ROLE_ANSWERER]);
    document_release(asked);
    document_release(answered);
    return crossed;
}
