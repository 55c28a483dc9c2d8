/* Names and lists of words, as configs and peers spell them. */
#ifndef RUNTIME_BASE_WORDS_H
#define RUNTIME_BASE_WORDS_H

#include <ibid/buffer.h>

enum { IBID_MAX_NAME = 63 };

#define IBID_NAME_RULE "1 to 63 letters, digits, '-', '_' or '.', not beginning with '.'"

/* Whether `name` may name a node or a plugin. Such a name is safe in a path, a header and a list. */
bool ibid_name_is_valid(struct ibid_span name);

/* Whether `word` is in a list separated by commas. */
bool ibid_words_contain(struct ibid_span list, struct ibid_span word);
void ibid_words_add(struct ibid_buffer *list, struct ibid_span word);

/* Finds what a misspelt word was meant to be: set `typed`, offer each valid word, then ask for the hint. */
struct guess {
    const char *typed;
    char nearest[IBID_MAX_NAME + 1];
    size_t distance;
};

void guess_offer(struct guess *guess, struct ibid_span valid);

/* The arguments for GUESS_FORMAT, which prints nothing unless a word that was offered is close. */
#define GUESS_FORMAT "%s%s%s"
#define GUESS_ARGS(guess)                                                                                    \
    (guess).nearest[0] ? " (closest: \"" : "", (guess).nearest, (guess).nearest[0] ? "\")" : ""

#endif
