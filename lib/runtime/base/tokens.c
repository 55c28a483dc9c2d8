#include <ibid/text.h>

#include <ctype.h>

enum { LEAST_TOKEN = 16, LEAST_CHANGES = 4 };

static size_t word_size(struct ibid_span text)
{
    size_t size = 0;

    while (size < text.size &&
           (isalnum((unsigned char)text.data[size]) || text.data[size] == '-' || text.data[size] == '_'))
        size++;
    return size;
}

static int class_of(char c)
{
    return isdigit((unsigned char)c) ? 1 : isupper((unsigned char)c) ? 2 : islower((unsigned char)c) ? 3 : 0;
}

/* Random characters keep changing between digits, capitals and small letters. Names seldom do, but for the
 * step from a capital to the rest of its word. */
static bool looks_like_token(struct ibid_span word)
{
    size_t changes = 0;

    for (size_t i = 1; i < word.size; i++) {
        const int before = class_of(word.data[i - 1]), now = class_of(word.data[i]);
        changes += before && now && before != now && !(before == 2 && now == 3);
    }
    return word.size >= LEAST_TOKEN && changes >= LEAST_CHANGES;
}

void ibid_buffer_add_without_tokens(struct ibid_buffer *out, struct ibid_span text)
{
    while (text.size) {
        const size_t size = word_size(text);
        const struct ibid_span word = ibid_span(text.data, size ? size : 1);
        ibid_buffer_add(out, looks_like_token(word) ? IBID_SPAN("(hidden)") : word);
        text = ibid_span_after(text, word.size);
    }
}
