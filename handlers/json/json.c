/* json: each scalar is a field, and each nested object or array, or line of JSON Lines, is a record. There is
 * no sniff, since the scanner gives up on anything else within a few bytes. */
#include "equal.h"
#include "scanner.h"

#include <ibid/handler.h>

/* Within one document, a line that ends a value is followed by punctuation and never by another value. */
static bool is_json_lines(struct ibid_span body)
{
    struct ibid_span rest = ibid_span_trim(without_bom(body)), line;

    ibid_span_cut(&rest, '\n', &line);
    line = ibid_span_trim(line);
    rest = ibid_span_trim(rest);
    return rest.size && !strchr("{[,:", line.data[line.size - 1]) && !strchr("}],:", rest.data[0]);
}

static bool is_key(const struct json_token *token)
{
    return token->kind != JSON_LITERAL && token->text.size && is_key_name(token->name);
}

static bool json_split(const void *settings, struct ibid_span body, struct ibid_splitter *out)
{
    /* A lone document is no record: it has nothing to be told from, and its id may be new in every reply. */
    bool tops_are_records = is_json_lines(body);
    bool wants_key = false;
    struct json_scanner scanner;
    struct json_token token;

    (void)settings;
    json_start(&scanner, body);
    for (;;) {
        const bool is_top = scanner.depth == 0;
        const enum json_kind kind = json_next(&scanner, &token);

        if (kind == JSON_END || kind == JSON_MALFORMED)
            return kind == JSON_END;
        if (kind == JSON_CLOSE) {
            wants_key = false;
            tops_are_records = true;
            continue;
        }
        if (is_top ? tops_are_records : json_is_container(kind)) {
            ibid_record(out);
            wants_key = kind == JSON_OBJECT;
        }
        if (json_is_container(kind))
            continue;
        ibid_field(out, token.text);
        if (wants_key && is_key(&token)) {
            ibid_key(out, token.text);
            wants_key = false;
        }
    }
}

IBID_HANDLER(.name = "json", .summary = "JSON and JSON Lines", .revision = 1, .split = json_split,
             .equal = json_equal);
