#include "codec/hop_options.h"

#include <ibid/head.h>
#include <ibid/text.h>
#include <inttypes.h>

#define PREFIX HOP_HEADER ": "
#define TEMPLATE_PREFIX PREFIX "template="
#define OWN_WORDS "template,handlers,user,exact,essential,priority,service,hops"
enum { TEMPLATE_DIGITS = 8, MAX_WORD_VALUE = 1024 };

static const char hex_digits[] = "0123456789abcdef";

static void add_word(struct ibid_buffer *out, size_t start, struct ibid_span word, struct ibid_span value)
{
    ibid_buffer_add(out, out->size == start ? IBID_SPAN(PREFIX) : IBID_SPAN(";"));
    ibid_buffer_add(out, word);
    ibid_buffer_add(out, value);
}

static struct ibid_span priority_name(enum ibid_priority priority)
{
    struct ibid_span names = IBID_SPAN(PRIORITY_NAMES);
    struct ibid_span name = {0};

    for (unsigned i = 0; i <= priority; i++)
        ibid_span_cut(&names, '|', &name);
    return name;
}

static enum ibid_priority priority_named(struct ibid_span name)
{
    for (enum ibid_priority priority = 0; priority < PRIORITIES; priority++)
        if (ibid_span_equal(name, priority_name(priority)))
            return priority;
    return IBID_PRIORITY_NORMAL;
}

void hop_options_write(const struct hop_options *hop, struct ibid_buffer *headers)
{
    const size_t start = headers->size;
    const struct ibid_span none = {0};

    if (hop->semantic) {
        add_word(headers, start, IBID_SPAN("template="), ibid_span(hex_digits, TEMPLATE_DIGITS));
        hop_options_rewrite_template(headers->data + start, hop->template_id);
        add_word(headers, start, IBID_SPAN("handlers="), hop->handlers);
        if (hop->names_user)
            ibid_buffer_printf(headers, ";user=%" PRIx64, hop->user);
    }
    if (hop->exact)
        add_word(headers, start, IBID_SPAN("exact"), none);
    if (hop->essential)
        add_word(headers, start, IBID_SPAN("essential"), none);
    if (hop->priority != IBID_PRIORITY_NORMAL)
        add_word(headers, start, IBID_SPAN("priority="), priority_name(hop->priority));
    if (hop->service.size)
        add_word(headers, start, IBID_SPAN("service="), hop->service);
    if (hop->hops.size)
        add_word(headers, start, IBID_SPAN("hops="), hop->hops);
    if (hop->words.size || hop->counter)
        add_word(headers, start, hop->words, none);
    /* On a line of its own it is a field, which the codec can predict. */
    if (hop->counter)
        ibid_buffer_printf(headers, "\r\n" PREFIX "%" PRIu64, hop->counter);
    if (headers->size > start)
        ibid_buffer_add(headers, IBID_SPAN("\r\n"));
}

void hop_options_rewrite_template(char *headers, uint32_t template_id)
{
    char *digits = headers + strlen(TEMPLATE_PREFIX);

    for (int i = TEMPLATE_DIGITS - 1; i >= 0; i--, template_id >>= 4)
        digits[i] = hex_digits[template_id & 0xf];
}

static uint64_t read_hex(struct ibid_span digits)
{
    uint64_t number = 0;

    for (size_t i = 0; i < digits.size; i++) {
        const char c = digits.data[i];
        number = number << 4 | ((uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10) & 0xf);
    }
    return number;
}

static bool take_line(struct ibid_span *headers, struct ibid_header *header)
{
    return ibid_span_starts_with(*headers, PREFIX) && ibid_headers_next(headers, header);
}

struct hop_options hop_options_take(struct ibid_span *headers)
{
    struct hop_options hop = {0};
    struct ibid_header header;

    if (!take_line(headers, &header))
        return hop;
    hop.words = header.value;
    for (struct ibid_span value, word; ibid_span_cut(&header.value, ';', &value);) {
        ibid_span_cut(&value, '=', &word);
        if (ibid_span_is(word, "template")) {
            hop.semantic = true;
            hop.template_id = (uint32_t)read_hex(value);
        } else if (ibid_span_is(word, "handlers")) {
            hop.handlers = value;
        } else if (ibid_span_is(word, "user")) {
            hop.names_user = true;
            hop.user = read_hex(value);
        } else if (ibid_span_is(word, "hops")) {
            hop.hops = value;
        } else if (ibid_span_is(word, "service")) {
            hop.service = value;
        } else if (ibid_span_is(word, "priority")) {
            hop.priority = priority_named(value);
        }
        hop.exact |= ibid_span_is(word, "exact");
        hop.essential |= ibid_span_is(word, "essential");
    }
    if (take_line(headers, &header) && !ibid_span_to_number(header.value, &hop.counter))
        hop.counter = 0;
    return hop;
}

bool hop_word_is_valid(const char *name, const char *value)
{
    for (const char *c = value; c && *c; c++)
        if (*c <= ' ' || *c > '~' || *c == ';' || c - value == MAX_WORD_VALUE)
            return false;
    return ibid_is_token(ibid_span_of(name)) && !ibid_words_contain(IBID_SPAN(OWN_WORDS), ibid_span_of(name));
}

void hop_words_copy(struct ibid_span words, const char *except, struct ibid_buffer *out)
{
    for (struct ibid_span word, name; ibid_span_cut(&words, ';', &word);) {
        struct ibid_span value = word;
        if (!ibid_span_cut(&value, '=', &name) || ibid_words_contain(IBID_SPAN(OWN_WORDS), name) ||
            (except && ibid_span_is(name, except)))
            continue;
        if (out->size)
            ibid_buffer_add_byte(out, ';');
        ibid_buffer_add(out, word);
    }
}

bool ibid_hop_find(const struct ibid_hop *hop, const char *name, struct ibid_span *value)
{
    for (struct ibid_span words = hop->words, rest, word; ibid_span_cut(&words, ';', &rest);) {
        if (ibid_span_cut(&rest, '=', &word) && ibid_span_is(word, name)) {
            if (value)
                *value = rest;
            return true;
        }
    }
    return false;
}
