/* The head and the body are each sent either finely, as those of the base's fields that changed, or coarsely,
 * as one value under an index of their own. A long value is several with the same index. */
#include "codec/typed.h"

#include "codec/scalar.h"

#include <lz4frame.h>

enum { WIRE_VERSION = 5, HEADER_SIZE = 8, FLAG_COMPRESSED = 1, FLAG_DIFF = 2 };
enum { WHOLE_HEAD, WHOLE_BODY, FIRST_FIELD };
/* Leaves room in the 16-bit count for the pieces of a coarse body. */
enum { MAX_FINE_VALUES = UINT16_MAX - 2 * (MAX_TEXT_SIZE / MAX_SCALAR_SIZE), LZ4_LEVEL = 4 };

/* The head or the body of a document. */
struct section {
    unsigned whole_index;
    const char *text; /* of the document */
    size_t begin, end;
    const struct field *fields;
    size_t count;
    size_t first_index;
};

struct values {
    struct ibid_buffer bytes;
    size_t count;
};

static struct section section_of(const struct document *document, unsigned which)
{
    const struct layout *layout = document->layout;
    const size_t head_size = document_head_text(document).size;
    const char *text = document->text.data;

    if (which == WHOLE_HEAD)
        return (struct section){which, text, 0, head_size, layout->fields, layout->head_count, FIRST_FIELD};
    return (struct section){which,
                            text,
                            head_size,
                            document->text.size,
                            layout->fields + layout->head_count,
                            layout->count - layout->head_count,
                            FIRST_FIELD + layout->head_count};
}

/* The skeleton before field `i`, or after the last. */
static struct ibid_span gap(const struct section *section, size_t i)
{
    const size_t begin = i ? section->fields[i - 1].offset + section->fields[i - 1].size : section->begin;
    const size_t end = i < section->count ? section->fields[i].offset : section->end;

    return ibid_span(section->text + begin, end - begin);
}

static struct ibid_span value(const struct section *section, size_t i)
{
    return ibid_span(section->text + section->fields[i].offset, section->fields[i].size);
}

static void add_value(struct values *values, size_t index, struct ibid_span text)
{
    do {
        const size_t size = text.size < MAX_SCALAR_SIZE ? text.size : MAX_SCALAR_SIZE;
        ibid_put_little(&values->bytes, index, 2);
        scalar_write(ibid_span(text.data, size), &values->bytes);
        values->count++;
        text = ibid_span_after(text, size);
    } while (text.size);
}

static bool add_fine(struct values *values, const struct section *old, const struct section *new)
{
    if (old->count != new->count)
        return false;
    for (size_t i = 0; i < new->count; i++) {
        if (!ibid_span_equal(gap(old, i), gap(new, i)))
            return false;
        if (ibid_span_equal(value(old, i), value(new, i)))
            continue;
        add_value(values, old->first_index + i, value(new, i));
        if (old->first_index + i > UINT16_MAX || values->count > MAX_FINE_VALUES)
            return false;
    }
    return ibid_span_equal(gap(old, old->count), gap(new, new->count));
}

static void add_section(struct values *values, const struct document *base, const struct document *document,
                        unsigned which)
{
    const struct section new = section_of(document, which);
    const struct values before = *values;

    if (base) {
        const struct section old = section_of(base, which);
        if (add_fine(values, &old, &new))
            return;
        values->bytes.size = before.bytes.size;
        values->count = before.count;
    }
    add_value(values, which, ibid_span(new.text + new.begin, new.end - new.begin));
}

/* Adds `plain` as an LZ4 frame, but only if that is shorter. */
static bool add_compressed(struct ibid_span plain, struct ibid_buffer *out)
{
    const LZ4F_preferences_t preferences = {.compressionLevel = LZ4_LEVEL};
    const size_t room = LZ4F_compressFrameBound(plain.size, &preferences);
    const size_t size =
        LZ4F_compressFrame(ibid_buffer_reserve(out, room), room, plain.data, plain.size, &preferences);

    if (LZ4F_isError(size) || size >= plain.size)
        return false;
    out->size += size;
    return true;
}

void typed_encode(const struct document *base, const struct document *document, uint32_t template_id,
                  struct ibid_buffer *payload)
{
    enum { LZ4_FRAME_OVERHEAD = 15 };
    struct values values = {0};

    add_section(&values, base, document, WHOLE_HEAD);
    add_section(&values, base, document, WHOLE_BODY);
    ibid_put_little(payload, WIRE_VERSION, 1);
    const size_t flags_at = payload->size;
    ibid_put_little(payload, base ? FLAG_DIFF : 0, 1);
    ibid_put_little(payload, template_id, 4);
    ibid_put_little(payload, values.count, 2);
    if (values.bytes.size > LZ4_FRAME_OVERHEAD && add_compressed(ibid_buffer_span(&values.bytes), payload))
        payload->data[flags_at] |= FLAG_COMPRESSED;
    else
        ibid_buffer_add(payload, ibid_buffer_span(&values.bytes));
    ibid_buffer_free(&values.bytes);
}

bool typed_read_header(struct ibid_span payload, struct typed_header *header)
{
    struct ibid_reader in = {.rest = payload};
    const uint64_t version = ibid_take_little(&in, 1);
    const uint64_t flags = ibid_take_little(&in, 1);

    *header = (struct typed_header){(uint32_t)ibid_take_little(&in, 4), flags & FLAG_DIFF};
    return payload.size >= HEADER_SIZE && version == WIRE_VERSION && flags <= (FLAG_COMPRESSED | FLAG_DIFF);
}

static bool expand(struct ibid_span frame, struct ibid_buffer *out)
{
    enum { STEP = 65536, LIMIT = MAX_TEXT_SIZE + 11 * UINT16_MAX };
    LZ4F_dctx *context = NULL;
    size_t wanted = LZ4F_createDecompressionContext(&context, LZ4F_VERSION);

    for (bool moving = !LZ4F_isError(wanted); moving;) {
        size_t written = STEP;
        size_t read = frame.size;
        wanted = LZ4F_decompress(context, ibid_buffer_reserve(out, STEP), &written, frame.data, &read, NULL);
        out->size += written;
        frame = ibid_span_after(frame, read);
        moving = wanted && !LZ4F_isError(wanted) && (written || read) && out->size <= LIMIT;
    }
    LZ4F_freeDecompressionContext(context);
    return wanted == 0 && frame.size == 0;
}

struct rebuilding {
    struct ibid_reader in;
    size_t left; /* values */
    struct ibid_buffer *text;
    bool malformed;
};

/* Adds the next values if they have this index. */
static bool take_value(struct rebuilding *rebuilding, size_t index)
{
    bool taken = false;

    while (!rebuilding->malformed && rebuilding->left && rebuilding->in.rest.size >= 2 &&
           ibid_load_little(rebuilding->in.rest.data, 2) == index) {
        ibid_take(&rebuilding->in, 2);
        rebuilding->malformed = !scalar_read(&rebuilding->in, rebuilding->text);
        rebuilding->left--;
        taken = true;
    }
    return taken;
}

static void rebuild_section(struct rebuilding *rebuilding, const struct document *base, unsigned which)
{
    if (take_value(rebuilding, which))
        return;
    if (!base) {
        rebuilding->malformed = true;
        return;
    }
    const struct section old = section_of(base, which);
    for (size_t i = 0; i < old.count; i++) {
        ibid_buffer_add(rebuilding->text, gap(&old, i));
        if (!take_value(rebuilding, old.first_index + i))
            ibid_buffer_add(rebuilding->text, value(&old, i));
    }
    ibid_buffer_add(rebuilding->text, gap(&old, old.count));
}

bool typed_decode(const struct document *base, struct ibid_span payload, struct ibid_buffer *text)
{
    struct typed_header header;
    struct ibid_buffer expanded = {0};

    if (!typed_read_header(payload, &header) || header.is_diff != (base != NULL))
        return false;
    struct rebuilding rebuilding = {.in.rest = ibid_span_after(payload, HEADER_SIZE),
                                    .left = ibid_load_little(payload.data + HEADER_SIZE - 2, 2),
                                    .text = text};
    if (payload.data[1] & FLAG_COMPRESSED) {
        rebuilding.malformed = !expand(rebuilding.in.rest, &expanded);
        rebuilding.in.rest = ibid_buffer_span(&expanded);
    }
    rebuild_section(&rebuilding, base, WHOLE_HEAD);
    rebuild_section(&rebuilding, base, WHOLE_BODY);
    ibid_buffer_free(&expanded);
    return !rebuilding.malformed && rebuilding.left == 0 && ibid_reader_finished(&rebuilding.in);
}
