#include "format/card.h"

#include "format/escape.h"
#include "format/hash.h"
#include "format/limits.h"

#include <sys/param.h>

enum { QUOTED_SIZE = 120 };

/* A letter for each word: w is any, h a hash, t a hash or the "-" of a tombstone, n a number, and s the size
 * of the payload. A final * admits more words. */
static const struct form {
    const char *name;
    const char *words;
    enum card_kind kind;
} forms[] = {
    {"igot", "h", CARD_IGOT},
    {"igot", "hn", CARD_IGOT},
    {"gimme", "h", CARD_GIMME},
    {"file", "hs", CARD_FILE},
    {"file", "hhs", CARD_FILE},
    {"cfile", "hns", CARD_CFILE},
    {"cfile", "hhns", CARD_CFILE},
    {"private", "", CARD_PRIVATE},
    {"login", "www", CARD_LOGIN},
    {"pragma", "w*", CARD_PRAGMA},
    {"push", "ww", CARD_PUSH},
    {"pull", "ww", CARD_PULL},
    {"clone", "", CARD_CLONE},
    {"clone", "nn", CARD_CLONE},
    {"clone_seqno", "n", CARD_CLONE_SEQNO},
    {"cookie", "w", CARD_COOKIE},
    {"error", "*", CARD_ERROR},
    {"message", "*", CARD_MESSAGE},
    {"reqconfig", "w*", CARD_REQCONFIG},
    {"config", "ws", CARD_CONFIG},
    {"uvigot", "wntn", CARD_UVIGOT},
    {"uvgimme", "w", CARD_UVGIMME},
    {"uvfile", "wntsn", CARD_UVFILE},
    {"schema", "wnhns", CARD_SCHEMA},
    {"xigot", "whn*", CARD_XIGOT},
    {"xgimme", "wh", CARD_XGIMME},
    {"xrow", "whns", CARD_XROW},
    {"xdelete", "whns", CARD_XDELETE},
};

static bool word_fits(char letter, struct ibid_span word, int64_t *value)
{
    uint64_t number = 0;
    const bool fits = letter == 'w' ? true
                      : letter == 'n' || letter == 's'
                          ? ibid_span_to_number(word, &number) && number <= INT64_MAX
                          : is_hash(word) || (letter == 't' && ibid_span_is(word, "-"));

    *value = fits ? (int64_t)number : 0;
    return fits;
}

static bool form_fits(const struct form *form, struct card *card)
{
    const size_t count = strcspn(form->words, "*");

    if (card->count < count || (card->count > count && !form->words[count]))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!word_fits(form->words[i], card->words[i], &card->numbers[i]))
            return false;
    return true;
}

/* NULL if the line has none of the forms. */
static const struct form *read_line(struct ibid_span line, struct card *card)
{
    struct ibid_span name;

    *card = (struct card){0};
    ibid_span_cut(&line, ' ', &name);
    for (struct ibid_span word; card->count < MAX_CARD_WORDS && ibid_span_cut(&line, ' ', &word);)
        if (word.size)
            card->words[card->count++] = word;
    for (const struct form *form = forms; form < forms + IBID_COUNT_OF(forms); form++)
        if (ibid_span_is(name, form->name) && form_fits(form, card))
            return form;
    return NULL;
}

static uint64_t payload_size(const struct form *form, const struct card *card)
{
    const char *size = strchr(form->words, 's');

    if (!size || (form->kind == CARD_UVFILE && card->numbers[4] & (UVFILE_DELETED | UVFILE_OMITTED)))
        return 0;
    return (uint64_t)card->numbers[size - form->words];
}

enum card_result card_take(struct ibid_span *rest, struct card *card, struct ibid_error *error)
{
    struct ibid_span line;

    do {
        if (!ibid_span_cut(rest, '\n', &line))
            return CARDS_ENDED;
        line = ibid_span_trim(line);
    } while (!line.size || line.data[0] == '#');

    const bool is_text = line.size <= MAX_CARD_LINE && !memchr(line.data, '\0', line.size);
    const struct form *form = is_text ? read_line(line, card) : NULL;
    const uint64_t size = form ? payload_size(form, card) : 0;
    if (!form || size > rest->size) {
        ibid_fail(error, "%s: %.*s", form ? "payload cut short" : "bad command",
                  (int)MIN(line.size, QUOTED_SIZE), line.data);
        return CARD_MALFORMED;
    }
    card->kind = form->kind;
    card->payload = ibid_span(rest->data, size);
    *rest = ibid_span_after(*rest, size);
    return CARD_TAKEN;
}

bool cards_check(struct ibid_span message, struct ibid_error *error)
{
    struct card card;
    enum card_result result;

    while ((result = card_take(&message, &card, error)) == CARD_TAKEN)
        continue;
    return result == CARDS_ENDED;
}

bool card_next(struct ibid_span *rest, struct card *card)
{
    struct ibid_error unused;
    return card_take(rest, card, &unused) == CARD_TAKEN;
}

void card_put_text(struct ibid_buffer *out, const char *name, const char *text)
{
    ibid_buffer_printf(out, "%s ", name);
    escape(ibid_span_of(text), out);
    ibid_buffer_add_byte(out, '\n');
}
