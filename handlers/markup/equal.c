#include "markup.h"

enum { MAX_REORDERED_ATTRIBUTES = 32 };

struct side {
    struct markup_scanner scanner;
    struct markup_token token;
    struct markup_token attributes[MAX_REORDERED_ATTRIBUTES];
    size_t attribute_count;
};

/* Names keep their case even in HTML, which may be XHTML. */
static bool tokens_match(const struct markup_token *a, const struct markup_token *b)
{
    return a->kind == b->kind && ibid_span_equal(a->name, b->name) && ibid_span_equal(a->text, b->text);
}

/* Gathers the current attribute and those after it. False if a name repeats, which makes order matter. */
static bool read_rest_of_tag(struct side *side)
{
    side->attribute_count = 0;
    for (; markup_is_attribute(side->token.kind); markup_next(&side->scanner, &side->token)) {
        if (side->attribute_count == MAX_REORDERED_ATTRIBUTES)
            return false;
        for (size_t i = 0; i < side->attribute_count; i++)
            if (ibid_span_equal_nocase(side->attributes[i].name, side->token.name))
                return false;
        side->attributes[side->attribute_count++] = side->token;
    }
    return true;
}

static bool has_attribute(const struct side *side, const struct markup_token *attribute)
{
    for (size_t i = 0; i < side->attribute_count; i++)
        if (tokens_match(&side->attributes[i], attribute))
            return true;
    return false;
}

static bool remaining_attributes_match(struct side *held, struct side *fresh)
{
    if (!read_rest_of_tag(held) || !read_rest_of_tag(fresh) ||
        held->attribute_count != fresh->attribute_count)
        return false;
    for (size_t i = 0; i < held->attribute_count; i++)
        if (!has_attribute(fresh, &held->attributes[i]))
            return false;
    return tokens_match(&held->token, &fresh->token);
}

/* After these a browser may see text where the scanner sees tags, so nothing more can be overlooked. */
static bool may_mislead(const struct markup_token *token)
{
    switch (token->kind) {
    case MARKUP_COMMENT:
    case MARKUP_CDATA:
        return contains(token->text, ">");
    case MARKUP_RAW_TEXT:
        return contains(token->text, "<!");
    case MARKUP_START_TAG:
        return ibid_span_is_nocase(token->name, "plaintext");
    case MARKUP_END_TAG:
        return token->text.size > 0;
    default:
        return false;
    }
}

static struct ibid_span unread(const struct side *side)
{
    return ibid_span_between(side->scanner.at, side->scanner.end);
}

bool markup_equal(enum markup_dialect dialect, struct ibid_span held_body, struct ibid_span fresh_body)
{
    struct side held = {.scanner = markup_start(dialect, held_body)};
    struct side fresh = {.scanner = markup_start(dialect, fresh_body)};

    /* A byte order mark overrules any other word on the encoding. */
    if (held.scanner.at - held_body.data != fresh.scanner.at - fresh_body.data)
        return false;
    do {
        markup_next(&held.scanner, &held.token);
        markup_next(&fresh.scanner, &fresh.token);
        if (!tokens_match(&held.token, &fresh.token) && !remaining_attributes_match(&held, &fresh))
            return false;
        if (dialect == MARKUP_HTML && may_mislead(&held.token))
            return ibid_span_equal(unread(&held), unread(&fresh));
    } while (held.token.kind != MARKUP_END && held.token.kind != MARKUP_MALFORMED);
    return held.token.kind == MARKUP_END;
}
