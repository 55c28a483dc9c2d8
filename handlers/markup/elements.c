#include "elements.h"

#include "../common/lexical.h"

struct element {
    const char *name;
    enum html_role role;
};

#define ELEMENTS(...) ((const struct element[]){__VA_ARGS__, {NULL, HTML_UNKNOWN}})

/* Every tag is looked up, so the names are filed under their first letter. */
static const struct element *const elements[26] = {
    ['a' - 'a'] = ELEMENTS({"a", HTML_PLAIN}, {"article", HTML_RECORD}, {"aside", HTML_RECORD}),
    ['b' - 'a'] = ELEMENTS({"b", HTML_PLAIN}, {"blockquote", HTML_RECORD}, {"body", HTML_PLAIN},
                           {"br", HTML_PLAIN}, {"button", HTML_PLAIN}),
    ['c' - 'a'] = ELEMENTS({"center", HTML_PLAIN}),
    ['d' - 'a'] = ELEMENTS({"dd", HTML_PLAIN}, {"details", HTML_RECORD}, {"div", HTML_RECORD},
                           {"dl", HTML_RECORD}, {"dt", HTML_RECORD}),
    ['e' - 'a'] = ELEMENTS({"em", HTML_PLAIN}),
    ['f' - 'a'] = ELEMENTS({"fieldset", HTML_RECORD}, {"figure", HTML_RECORD}, {"font", HTML_PLAIN},
                           {"footer", HTML_RECORD}, {"form", HTML_RECORD}),
    ['h' - 'a'] = ELEMENTS({"h1", HTML_RECORD}, {"h2", HTML_RECORD}, {"h3", HTML_RECORD}, {"h4", HTML_RECORD},
                           {"h5", HTML_RECORD}, {"h6", HTML_RECORD}, {"head", HTML_PLAIN},
                           {"header", HTML_RECORD}, {"hr", HTML_PLAIN}, {"html", HTML_PLAIN}),
    ['i' - 'a'] =
        ELEMENTS({"i", HTML_PLAIN}, {"iframe", HTML_RAW_TEXT}, {"img", HTML_PLAIN}, {"input", HTML_PLAIN}),
    ['l' - 'a'] = ELEMENTS({"label", HTML_PLAIN}, {"li", HTML_RECORD}, {"link", HTML_PLAIN}),
    ['m' - 'a'] = ELEMENTS({"main", HTML_RECORD}, {"meta", HTML_PLAIN}),
    ['n' - 'a'] = ELEMENTS({"nav", HTML_RECORD}, {"noembed", HTML_RAW_TEXT}, {"noframes", HTML_RAW_TEXT}),
    ['o' - 'a'] = ELEMENTS({"ol", HTML_RECORD}, {"optgroup", HTML_RECORD}, {"option", HTML_RECORD}),
    ['p' - 'a'] = ELEMENTS({"p", HTML_RECORD}, {"pre", HTML_RECORD}),
    ['s' - 'a'] = ELEMENTS({"script", HTML_RAW_TEXT}, {"section", HTML_RECORD}, {"select", HTML_RECORD},
                           {"small", HTML_PLAIN}, {"span", HTML_PLAIN}, {"strong", HTML_PLAIN},
                           {"style", HTML_RAW_TEXT}),
    ['t' - 'a'] = ELEMENTS({"table", HTML_RECORD}, {"tbody", HTML_RECORD}, {"td", HTML_PLAIN},
                           {"textarea", HTML_RAW_TEXT}, {"tfoot", HTML_RECORD}, {"th", HTML_PLAIN},
                           {"thead", HTML_RECORD}, {"title", HTML_RAW_TEXT}, {"tr", HTML_RECORD}),
    ['u' - 'a'] = ELEMENTS({"ul", HTML_RECORD}),
    ['x' - 'a'] = ELEMENTS({"xmp", HTML_RAW_TEXT}),
};

static bool has_name(const struct element *element, struct ibid_span name)
{
    size_t same = 1;

    while (same < name.size && (name.data[same] | ' ') == element->name[same])
        same++;
    return same == name.size && !element->name[same];
}

enum html_role html_role_of(struct ibid_span name)
{
    if (!name.size || !is_letter(name.data[0]))
        return HTML_UNKNOWN;
    for (const struct element *each = elements[(name.data[0] | ' ') - 'a']; each && each->name; each++)
        if (has_name(each, name))
            return each->role;
    return HTML_UNKNOWN;
}
