#include "elements.h"
#include "markup.h"

static bool is_html_doctype(struct ibid_span declaration)
{
    const struct ibid_span doctype = IBID_SPAN("<!doctype html");

    return declaration.size >= doctype.size &&
           ibid_span_equal_nocase(ibid_span(declaration.data, doctype.size), doctype);
}

enum markup_format markup_sniff(struct ibid_span body)
{
    struct markup_scanner scanner = markup_start(MARKUP_XML, body);
    struct markup_token token;
    bool is_declared_xml = false;

    if (!ibid_span_starts_with(ibid_span_trim(without_bom(body)), "<"))
        return FORMAT_OTHER;
    while (markup_next(&scanner, &token) != MARKUP_START_TAG) {
        if (token.kind == MARKUP_END || token.kind == MARKUP_MALFORMED)
            return FORMAT_OTHER;
        if (token.kind != MARKUP_DECLARATION)
            continue;
        if (is_html_doctype(token.text))
            return FORMAT_HTML;
        is_declared_xml |= ibid_span_starts_with(token.text, "<?xml");
    }
    if (is_declared_xml ? ibid_span_is_nocase(token.name, "html") : html_role_of(token.name) != HTML_UNKNOWN)
        return FORMAT_HTML;
    return FORMAT_XML;
}
