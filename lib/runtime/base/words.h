/* Hints for misspelt words. */
#ifndef RUNTIME_BASE_WORDS_H
#define RUNTIME_BASE_WORDS_H

#include <ibid/text.h>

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
