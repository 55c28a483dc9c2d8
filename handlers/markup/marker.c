#include "markup.h"

void markup_begin_record(struct markup_marker *marker)
{
    ibid_record(marker->out);
    marker->wants_key = true;
}

static void mark_value(struct markup_marker *marker, struct ibid_span name, struct ibid_span value)
{
    ibid_field(marker->out, value);
    if (marker->wants_key && value.size && is_key_name(name)) {
        ibid_key(marker->out, value);
        marker->wants_key = false;
    }
}

enum markup_kind markup_mark_next(struct markup_marker *marker, struct markup_token *token)
{
    struct markup_scanner *scanner = &marker->scanner;
    const bool is_first_content = scanner->previous == MARKUP_OPENED;
    const char *begin = scanner->at;

    switch (markup_next(scanner, token)) {
    case MARKUP_ATTRIBUTE:
        mark_value(marker, token->name, token->text);
        break;
    case MARKUP_TEXT:
    case MARKUP_RAW_TEXT:
    case MARKUP_COMMENT:
    case MARKUP_CDATA: {
        const struct ibid_span text = ibid_span_trim(token->text);
        if (text.size || token->kind == MARKUP_CDATA)
            mark_value(marker, is_first_content ? scanner->element : IBID_SPAN(""), text);
        break;
    }
    case MARKUP_END_TAG:
        /* An empty element may fill in later, and should then keep its skeleton. */
        if (is_first_content && ibid_span_equal_nocase(token->name, scanner->element))
            ibid_field(marker->out, ibid_span(begin, 0));
        break;
    default:
        break;
    }
    return token->kind;
}
