#include "compact_rig.h"

#include "codec_rig.h"

#include <err.h>
#include <stdlib.h>

static bool binary_sniff(const void *settings, struct ibid_span body)
{
    (void)settings;
    return body.size >= sizeof BINARY_MAGIC - 1 &&
           memcmp(body.data, BINARY_MAGIC, sizeof BINARY_MAGIC - 1) == 0;
}

static bool binary_split(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    (void)settings;
    for (size_t at = sizeof BINARY_MAGIC - 1; at + BINARY_RECORD_SIZE <= body.size;
         at += BINARY_RECORD_SIZE) {
        const char *record = body.data + at;
        ibid_record(out);
        ibid_key(out, ibid_span(record, 2));
        ibid_integer_field(out, ibid_span(record, 2), IBID_BIG_ENDIAN);
        ibid_integer_field(out, ibid_span(record + 2, 4), IBID_SIGNED);
        ibid_integer_field(out, ibid_span(record + 6, 8), IBID_BIG_ENDIAN);
        ibid_integer_field(out, ibid_span(record + 14, 1), IBID_SIGNED);
    }
    return true;
}

const struct handler_list *every_handler(void)
{
    static const struct ibid_handler binary = {
        .name = "binary", .sniff = binary_sniff, .split = binary_split};
    static const char *const names[] = {"binary", "json", "xml", "html", "text", "raw"};
    static struct handler handlers[IBID_COUNT_OF(names)];
    static struct handler_list list;

    for (size_t i = list.count; i < IBID_COUNT_OF(names); i++) {
        handlers[i] = i ? built_handler(names[i])
                        : (struct handler){.plugin = &binary, .label = ibid_span_of(names[i])};
        list.items[list.count++] = &handlers[i];
    }
    return &list;
}

struct chain chain_start(void)
{
    return (struct chain){.dialect = {.compact = true, .handlers = *every_handler()}};
}

void chain_end(struct chain *chain)
{
    document_release(chain->sent);
    document_release(chain->received);
    ibid_buffer_free(&chain->payload);
}

struct document *chain_encode(struct chain *chain, struct ibid_span text)
{
    struct document *document = document_new(text);
    struct encoding encoding = {0};

    if (!document)
        errx(EXIT_FAILURE, "a test's message is not valid: %.*s", IBID_SPAN_ARGS(text));
    encoding_begin(&encoding, &chain->dialect, document, chain->sent);
    encoding_run(&encoding);
    chain->form = encoding.coded.form;
    chain->payload.size = 0;
    ibid_buffer_add(&chain->payload, encoding.coded.bytes);
    encoding_clear(&encoding);
    return document;
}

struct document *chain_decode(const struct chain *chain, enum form form, struct ibid_span bytes)
{
    const struct coded coded = {.form = form, .bytes = bytes};
    return coded_decode(&coded, &chain->dialect,
                        coded_verdict(&coded) == VERDICT_DIFF ? chain->received : NULL);
}

static bool layouts_equal(const struct layout *a, const struct layout *b)
{
    if (a->count != b->count || a->head_count != b->head_count || a->handler != b->handler ||
        a->opaque != b->opaque)
        return false;
    for (size_t i = 0; i <= a->count; i++)
        if (a->fields[i].offset != b->fields[i].offset || a->fields[i].size != b->fields[i].size ||
            a->fields[i].flags != b->fields[i].flags)
            return false;
    return true;
}

size_t chain_send(struct chain *chain, struct ibid_span text)
{
    struct document *sent = chain_encode(chain, text);
    struct document *received = chain_decode(chain, chain->form, ibid_buffer_span(&chain->payload));

    CU_ASSERT_FATAL(received && ibid_span_equal(received->text, text));
    CU_ASSERT_FATAL(layouts_equal(sent->layout, document_layout(received, &chain->dialect.handlers)));
    document_release(chain->sent);
    document_release(chain->received);
    chain->sent = sent;
    chain->received = received;
    return chain->payload.size;
}

size_t chain_send_body(struct chain *chain, struct ibid_buffer *body)
{
    struct ibid_buffer text = {0};

    ibid_buffer_add(&text, IBID_SPAN("200\r\n\r\n"));
    ibid_buffer_add(&text, ibid_buffer_span(body));
    ibid_buffer_free(body);
    const size_t size = chain_send(chain, ibid_buffer_span(&text));
    ibid_buffer_free(&text);
    return size;
}

void add_random_bytes(struct ibid_buffer *out, uint64_t *seed, size_t count)
{
    while (count--)
        ibid_buffer_add_byte(out, (unsigned char)random_below(seed, 256));
}
