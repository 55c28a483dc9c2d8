#include "format/escape.h"

static const char plain[] = {' ', '\n', '\t', '\r', '\v', '\f', '\0', '\\'};
static const char letters[] = {'s', 'n', 't', 'r', 'v', 'f', '0', '\\'};

void escape(struct ibid_span text, struct ibid_buffer *out)
{
    for (size_t i = 0; i < text.size; i++) {
        const char *special = memchr(plain, text.data[i], sizeof plain);
        if (special)
            ibid_buffer_add_byte(out, '\\');
        ibid_buffer_add(out, ibid_span(special ? &letters[special - plain] : &text.data[i], 1));
    }
}

void unescape(struct ibid_span word, struct ibid_buffer *out)
{
    for (const char *slash; word.size > 1 && (slash = memchr(word.data, '\\', word.size - 1));) {
        const char *letter = memchr(letters, slash[1], sizeof letters);
        ibid_buffer_add(out, ibid_span_between(word.data, slash));
        ibid_buffer_add(out, ibid_span(letter ? &plain[letter - letters] : slash + 1, 1));
        word = ibid_span_after(word, (size_t)(slash + 2 - word.data));
    }
    ibid_buffer_add(out, word);
}
