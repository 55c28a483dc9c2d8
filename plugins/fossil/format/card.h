/* A message is a series of cards: a line of words, and for some kinds a payload. Each kind's form is checked
 * here, so whoever gets a card can trust its hashes and numbers. card.c lists the forms. */
#ifndef FOSSIL_FORMAT_CARD_H
#define FOSSIL_FORMAT_CARD_H

#include <ibid/buffer.h>
#include <ibid/log.h>

enum card_kind {
    CARD_LOGIN,
    CARD_PRAGMA,
    CARD_PUSH,
    CARD_PULL,
    CARD_CLONE,
    CARD_CLONE_SEQNO,
    CARD_COOKIE,
    CARD_ERROR,
    CARD_MESSAGE,
    CARD_FILE,
    CARD_CFILE,
    CARD_PRIVATE,
    CARD_IGOT,
    CARD_GIMME,
    CARD_REQCONFIG,
    CARD_CONFIG,
    CARD_UVIGOT,
    CARD_UVGIMME,
    CARD_UVFILE,
    CARD_SCHEMA,
    CARD_XIGOT,
    CARD_XGIMME,
    CARD_XROW,
    CARD_XDELETE,
};

enum { MAX_CARD_WORDS = 8 };

enum { UVFILE_DELETED = 1, UVFILE_OMITTED = 4 };

/* Its spans lie in the message. Words are as written, with their escapes. */
struct card {
    enum card_kind kind;
    size_t count;                           /* of words after the card's name */
    struct ibid_span words[MAX_CARD_WORDS]; /* those past `count` are empty */
    int64_t numbers[MAX_CARD_WORDS];        /* the value of each word that its form says is a number */
    struct ibid_span payload;
};

enum card_result { CARD_TAKEN, CARDS_ENDED, CARD_MALFORMED };

/* Takes the next card off `rest`, passing over comments and blank lines. */
enum card_result card_take(struct ibid_span *rest, struct card *card, struct ibid_error *error);

/* Whether every card of a message is well formed. */
bool cards_check(struct ibid_span message, struct ibid_error *error);

/* For a message that has passed that check. */
bool card_next(struct ibid_span *rest, struct card *card);

static inline bool card_is_pragma(const struct card *card, const char *name)
{
    return card->kind == CARD_PRAGMA && ibid_span_is(card->words[0], name);
}

/* Adds a card whose one word is any text, as `error` and `message` are. */
void card_put_text(struct ibid_buffer *out, const char *name, const char *text);

#endif
