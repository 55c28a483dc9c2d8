#include "message/terms.h"

#include <ibid/head.h>

#define PREFIX TERMS_HEADER ": "
#define TEMPLATE_PREFIX PREFIX "template="
enum { TEMPLATE_DIGITS = 8 };

static const char hex_digits[] = "0123456789abcdef";

static void add_word(struct ibid_buffer *out, size_t start, struct ibid_span word, struct ibid_span value)
{
    ibid_buffer_add(out, out->size == start ? IBID_SPAN(PREFIX) : IBID_SPAN(";"));
    ibid_buffer_add(out, word);
    ibid_buffer_add(out, value);
}

static struct ibid_span priority_name(enum priority priority)
{
    struct ibid_span names = IBID_SPAN(PRIORITY_NAMES);
    struct ibid_span name = {0};

    for (unsigned i = 0; i <= priority; i++)
        ibid_span_cut(&names, '|', &name);
    return name;
}

static enum priority priority_named(struct ibid_span name)
{
    for (enum priority priority = 0; priority < PRIORITIES; priority++)
        if (ibid_span_equal(name, priority_name(priority)))
            return priority;
    return PRIORITY_NORMAL;
}

void terms_write(const struct terms *terms, struct ibid_buffer *headers)
{
    const size_t start = headers->size;
    const struct ibid_span none = {0};

    if (terms->semantic) {
        add_word(headers, start, IBID_SPAN("template="), ibid_span(hex_digits, TEMPLATE_DIGITS));
        terms_rewrite_template(headers->data + start, terms->template_id);
        add_word(headers, start, IBID_SPAN("handlers="), terms->handlers);
    }
    if (terms->exact)
        add_word(headers, start, IBID_SPAN("exact"), none);
    if (terms->probe)
        add_word(headers, start, IBID_SPAN("probe"), none);
    if (terms->priority != PRIORITY_NORMAL)
        add_word(headers, start, IBID_SPAN("priority="), priority_name(terms->priority));
    if (terms->service.size)
        add_word(headers, start, IBID_SPAN("service="), terms->service);
    if (terms->hops.size)
        add_word(headers, start, IBID_SPAN("hops="), terms->hops);
    if (headers->size > start)
        ibid_buffer_add(headers, IBID_SPAN("\r\n"));
}

void terms_rewrite_template(char *headers, uint32_t template_id)
{
    char *digits = headers + strlen(TEMPLATE_PREFIX);

    for (int i = TEMPLATE_DIGITS - 1; i >= 0; i--, template_id >>= 4)
        digits[i] = hex_digits[template_id & 0xf];
}

static uint32_t read_template(struct ibid_span digits)
{
    uint32_t template_id = 0;

    for (size_t i = 0; i < digits.size; i++) {
        const char c = digits.data[i];
        template_id = template_id << 4 | ((uint32_t)(c <= '9' ? c - '0' : c - 'a' + 10) & 0xf);
    }
    return template_id;
}

struct terms terms_take(struct ibid_span *headers)
{
    struct terms terms = {0};
    struct ibid_header header;

    if (!ibid_span_starts_with(*headers, PREFIX) || !ibid_headers_next(headers, &header))
        return terms;
    for (struct ibid_span value, word; ibid_span_cut(&header.value, ';', &value);) {
        ibid_span_cut(&value, '=', &word);
        if (ibid_span_is(word, "template")) {
            terms.semantic = true;
            terms.template_id = read_template(value);
        } else if (ibid_span_is(word, "handlers")) {
            terms.handlers = value;
        } else if (ibid_span_is(word, "hops")) {
            terms.hops = value;
        } else if (ibid_span_is(word, "service")) {
            terms.service = value;
        } else if (ibid_span_is(word, "priority")) {
            terms.priority = priority_named(value);
        }
        terms.exact |= ibid_span_is(word, "exact");
        terms.probe |= ibid_span_is(word, "probe");
    }
    return terms;
}
