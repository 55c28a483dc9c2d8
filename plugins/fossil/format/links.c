#include "format/links.h"

#include "format/artifact.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Markdown's brackets, parentheses and code spans must close within LONGEST_SPAN bytes. */
enum { FEWEST_DIGITS = 4, LONGEST_SPAN = 2000, CODE_INDENT = 4 };

struct hash lower_case_hash(struct ibid_span text)
{
    struct hash hash = hash_from(text);

    for (char *digit = hash.hex; *digit; digit++)
        *digit |= 32;
    return hash;
}

static void add_target(struct ibid_span target, struct ibid_buffer *targets)
{
    if (ibid_span_starts_with(target, "/info/"))
        target = ibid_span_after(target, strlen("/info/"));
    if (target.size >= FEWEST_DIGITS && target.size <= SHA3_DIGITS && spells_hex(target)) {
        const struct hash hash = lower_case_hash(target);
        ibid_buffer_add(targets, ibid_span(&hash, sizeof hash));
    }
}

/* Wiki */

static bool is_element(const char *at, const char *opening)
{
    const size_t size = strlen(opening);
    return strncasecmp(at, opening, size) == 0 && (at[size] == '>' || isspace((unsigned char)at[size]));
}

/* Where the tag that opens here ends, if it has `part` in it, and otherwise NULL. */
static const char *end_of_tag_with(const char *at, const char *part)
{
    const char *end = at + 1 + strcspn(at + 1, "<>");

    if (*end == '>' && isalpha((unsigned char)at[1]))
        for (; at < end; at++)
            if (strncasecmp(at, part, strlen(part)) == 0)
                return end;
    return NULL;
}

/* When Fossil looks for links, it never finds the end of one that has an id. */
static const char *end_of_verbatim(const char *at)
{
    const bool has_id = end_of_tag_with(at, " id=");

    do
        at += 1 + strcspn(at + 1, "<");
    while (*at && (has_id || !is_element(at, "</verbatim")));
    return at;
}

static void find_in_wiki(const char *at, struct ibid_buffer *targets)
{
    bool is_wiki = true;

    while (*(at += strcspn(at, is_wiki ? "[<" : "<"))) {
        if (*at == '[') {
            const char *end = strchr(at, ']');
            if (!end)
                return;
            struct ibid_span target = ibid_span(at + 1, strcspn(at + 1, "|]"));
            while (target.size && target.data[target.size - 1] == ' ')
                target.size--;
            add_target(target, targets);
            at = end;
        } else if (is_element(at, "<verbatim")) {
            at = end_of_verbatim(at);
        } else {
            is_wiki = is_element(at, "</nowiki") || (is_wiki && !is_element(at, "<nowiki"));
            const char *after_attributes = end_of_tag_with(at, "=");
            at = after_attributes ? after_attributes : at + 1;
        }
    }
}

/* Markdown */

struct definition {
    struct ibid_span label, target;
};

struct markdown {
    struct ibid_buffer prose;       /* the text without code blocks and definitions */
    struct ibid_buffer definitions; /* in order of label, once all are found */
    struct ibid_buffer *targets;
};

static int compare_labels(const void *first, const void *second)
{
    const struct ibid_span a = ((const struct definition *)first)->label;
    const struct ibid_span b = ((const struct definition *)second)->label;

    return a.size != b.size ? (a.size < b.size ? -1 : 1) : strncasecmp(a.data, b.data, a.size);
}

/* Without its angle brackets, or the title after it. */
static struct ibid_span bare_target(struct ibid_span text)
{
    struct ibid_span rest = ibid_span_trim(text), target;

    ibid_span_cut(&rest, ' ', &target);
    if (target.size > 2 && target.data[0] == '<' && target.data[target.size - 1] == '>')
        return ibid_span(target.data + 1, target.size - 2);
    return target;
}

static bool take_definition(struct markdown *markdown, struct ibid_span line)
{
    struct ibid_span label;

    if (!ibid_span_starts_with(line, "[") || ibid_span_starts_with(line, "[^"))
        return false;
    ibid_span_cut(&line, ']', &label);
    if (!ibid_span_starts_with(line, ":"))
        return false;
    const struct definition definition = {ibid_span_after(label, 1), bare_target(ibid_span_after(line, 1))};
    ibid_buffer_add(&markdown->definitions, ibid_span(&definition, sizeof definition));
    return true;
}

static bool begins_list_item(const char *line)
{
    const size_t digits = strspn(line, "0123456789");
    return line[digits] && strchr(digits ? ".)" : "*+-", line[digits]) &&
           isblank((unsigned char)line[digits + 1]);
}

static void sort_lines(struct markdown *markdown, struct ibid_span text)
{
    bool is_fenced = false, is_in_list = false, is_in_paragraph = false;

    for (struct ibid_span line; ibid_span_cut(&text, '\n', &line);) {
        const struct ibid_span words = ibid_span_trim(line);
        const bool is_indented = line.data[0] == '\t' || strspn(line.data, " ") >= CODE_INDENT;
        const bool is_fence =
            (ibid_span_starts_with(words, "```") || ibid_span_starts_with(words, "~~~")) &&
            !memchr(words.data + strspn(words.data, "`"), '`', words.size - strspn(words.data, "`"));
        is_fenced ^= is_fence;
        if (!words.size || is_fence || is_fenced || (is_indented && !is_in_list && !is_in_paragraph) ||
            take_definition(markdown, words)) {
            is_in_paragraph = false;
            ibid_buffer_add_byte(&markdown->prose, '\0');
            continue;
        }
        is_in_list =
            begins_list_item(words.data) || (is_in_list && (is_in_paragraph || words.data > line.data));
        is_in_paragraph = words.data[0] != '#';
        ibid_buffer_add(&markdown->prose, words);
        ibid_buffer_add_byte(&markdown->prose, ' ');
    }
    ibid_buffer_add_byte(&markdown->prose, '\0');
}

static const char *closing(const char *opening, char closer)
{
    size_t depth = 0;

    for (const char *at = opening; *at && at - opening < LONGEST_SPAN; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == *opening)
            depth++;
        else if (*at == closer && --depth == 0)
            return at;
    }
    return NULL;
}

static const char *after_code_span(const char *opening)
{
    const size_t ticks = strspn(opening, "`");
    size_t run = 0;

    for (const char *at = opening + ticks; *at && at - opening < LONGEST_SPAN; at++) {
        run = *at == '`' ? run + 1 : 0;
        if (run == ticks)
            return at + 1;
    }
    return opening + ticks;
}

/* Returns where to go on from. */
static const char *take_link(struct markdown *markdown, const char *opening, bool is_image)
{
    const char *end = closing(opening, ']');

    if (!end)
        return opening + 1;
    const char *next = end + 1 + strspn(end + 1, " \t");
    const char *last = *next == '(' ? closing(next, ')') : *next == '[' ? closing(next, ']') : NULL;
    struct definition link = {.label = ibid_span_between(opening + 1, end)};
    if (last && *next == '(') {
        link.target = bare_target(ibid_span_between(next + 1, last));
    } else {
        if (last && last > next + 1)
            link.label = ibid_span_between(next + 1, last);
        const size_t count = markdown->definitions.size / sizeof link;
        const struct definition *found =
            count ? bsearch(&link, markdown->definitions.data, count, sizeof link, compare_labels) : NULL;
        if (!found)
            return opening + 1;
        link.target = found->target;
    }
    if (!is_image)
        add_target(link.target, markdown->targets);
    return (last ? last : end) + 1;
}

static void find_in_markdown(const char *text, struct ibid_buffer *targets)
{
    struct markdown markdown = {.targets = targets};

    sort_lines(&markdown, ibid_span_of(text));
    if (markdown.definitions.size)
        qsort(markdown.definitions.data, markdown.definitions.size / sizeof(struct definition),
              sizeof(struct definition), compare_labels);
    for (const char *at = markdown.prose.data, *end = at + markdown.prose.size; at < end;) {
        if (*at == '`')
            at = after_code_span(at);
        else if (*at == '[')
            at = take_link(&markdown, at, at > markdown.prose.data && at[-1] == '!');
        else
            at += *at == '\\' ? 2 : 1;
    }
    ibid_buffer_free(&markdown.prose);
    ibid_buffer_free(&markdown.definitions);
}

void links_find(const char *text, const char *mimetype, struct ibid_buffer *targets)
{
    if (!mimetype || strstr(mimetype, "wiki"))
        find_in_wiki(text, targets);
    else if (strstr(mimetype, "markdown"))
        find_in_markdown(text, targets);
}
