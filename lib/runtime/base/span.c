#include <ibid/span.h>

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

bool ibid_span_equal_nocase(struct ibid_span a, struct ibid_span b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (a.data[i] != b.data[i] && lower(a.data[i]) != lower(b.data[i]))
            return false;
    return true;
}

bool ibid_span_cut(struct ibid_span *rest, char separator, struct ibid_span *piece)
{
    const struct ibid_span all = *rest;
    const char *found = all.size ? memchr(all.data, separator, all.size) : NULL;

    *piece = found ? ibid_span_between(all.data, found) : all;
    *rest = ibid_span_after(all, found ? piece->size + 1 : all.size);
    return all.size > 0;
}

struct ibid_span ibid_span_trim(struct ibid_span span)
{
    while (span.size && is_blank(span.data[0]))
        span = ibid_span_after(span, 1);
    while (span.size && is_blank(span.data[span.size - 1]))
        span.size--;
    return span;
}

bool ibid_span_to_number(struct ibid_span span, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < span.size; i++) {
        const unsigned digit = (unsigned)(span.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return span.size > 0;
}
