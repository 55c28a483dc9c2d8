#include "subjects.h"

#include <openssl/rand.h>
#include <stdio.h>

#define DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum { DIGIT_BITS = 6, ID_DIGITS = ID_SIZE * 8 / DIGIT_BITS, MAX_NAME = 63 };

struct token {
    char text[MAX_NAME + 1];
};

/* A dot would split the token, and no name holds a tilde. */
static struct token token_of(const char *name)
{
    struct token token;

    snprintf(token.text, sizeof token.text, "%s", name);
    for (char *dot = strchr(token.text, '.'); dot; dot = strchr(dot, '.'))
        *dot = '~';
    return token;
}

static struct subject opening_subject(const char *prefix, const char *node, const char *dialler)
{
    struct subject subject;

    snprintf(subject.text, sizeof subject.text, "%s.to.%s.%s", prefix, token_of(node).text,
             token_of(dialler).text);
    return subject;
}

struct subject subject_of_id(const char *prefix, const char *id)
{
    struct subject subject;
    char digits[ID_DIGITS + 1] = "";
    uint64_t bits = 0;

    for (size_t i = 0; i < ID_SIZE; i++)
        bits = bits << 8 | (unsigned char)id[i];
    for (size_t i = ID_DIGITS; i > 0; i--, bits >>= DIGIT_BITS)
        digits[i - 1] = DIGITS[bits % (1U << DIGIT_BITS)];
    snprintf(subject.text, sizeof subject.text, "%s.%s", prefix, digits);
    return subject;
}

void subjects_init(struct subjects *subjects, const char *prefix, const char *node, const char *peer)
{
    *subjects = (struct subjects){.opening = opening_subject(prefix, node, peer ? peer : "*")};
    if (peer)
        subjects->dialled = opening_subject(prefix, peer, node);
    RAND_bytes((unsigned char *)subjects->id, sizeof subjects->id);
    subjects->own = subject_of_id(prefix, subjects->id);
}
