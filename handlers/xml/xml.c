/* xml: attribute values and text are fields, and each element with attributes or children is a record. */
#include "../markup/markup.h"

struct document {
    struct markup_marker marker;
    struct ibid_span open[MAX_DEPTH];
    size_t depth;
    size_t element_count;
    bool may_begin_record; /* the innermost element has shown no attribute or child yet */
};

static bool xml_sniff(const void *settings, struct ibid_span body)
{
    (void)settings;
    return markup_sniff(body) == FORMAT_XML;
}

static bool open_element(struct document *document, struct ibid_span name)
{
    if (document->depth == MAX_DEPTH)
        return false;
    if (document->may_begin_record)
        markup_begin_record(&document->marker);
    document->open[document->depth++] = name;

    /* The root is no record: it has nothing to be told from, and its id may be new in every reply. */
    const bool is_root = document->element_count++ == 0;
    const struct markup_scanner *scanner = &document->marker.scanner;
    const char *next = skip_spaces(scanner->at, scanner->end);
    const bool has_attributes = next < scanner->end && *next != '>' && *next != '/';
    if (has_attributes && !is_root)
        markup_begin_record(&document->marker);
    document->may_begin_record = !has_attributes && !is_root;
    return true;
}

static bool close_element(struct document *document, struct ibid_span name)
{
    document->may_begin_record = false;
    return document->depth > 0 && ibid_span_equal(document->open[--document->depth], name);
}

/* False if the token cannot stand where it does. */
static bool follow(struct document *document, const struct markup_token *token)
{
    switch (token->kind) {
    case MARKUP_START_TAG:
        return open_element(document, token->name);
    case MARKUP_SELF_CLOSED:
        return close_element(document, document->marker.scanner.element);
    case MARKUP_END_TAG:
        return close_element(document, token->name);
    case MARKUP_TEXT:
        /* The end of a doctype's internal subset reads as text before the root. */
        return document->depth > 0 || document->element_count == 0 || ibid_span_trim(token->text).size == 0;
    default:
        return token->kind != MARKUP_MALFORMED;
    }
}

static bool xml_split(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    struct document document = {.marker = {.scanner = markup_start(MARKUP_XML, body), .out = out}};
    struct markup_token token;

    (void)settings;
    while (markup_mark_next(&document.marker, &token) != MARKUP_END)
        if (!follow(&document, &token))
            return false;
    return document.depth == 0;
}

static bool xml_equal(const void *settings, struct ibid_span held, struct ibid_span fresh)
{
    (void)settings;
    return markup_equal(MARKUP_XML, held, fresh);
}

IBID_HANDLER(.name = "xml", .summary = "XML documents", .revision = 1, .sniff = xml_sniff, .split = xml_split,
             .equal = xml_equal);
