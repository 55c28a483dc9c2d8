/* The request that is polled, as the command line describes it. */
#ifndef CLI_ESTIMATE_QUESTION_H
#define CLI_ESTIMATE_QUESTION_H

#include "runtime/runtime.h"

#include <ibid/option.h>

struct question {
    char *origin; /* "SCHEME://HOST[:PORT]" */
    struct ibid_buffer text;
    struct message request; /* points into the text */
};

bool is_url(const char *word);

/* A GET, or a POST of `data`, which is the body or "@FILE". Each header is "Name: value". With no URL it asks
 * for / and has no origin. Free it even on failure. */
bool question_pose(struct question *question, const char *url, struct ibid_texts headers, const char *data,
                   struct ibid_error *error);
void question_free(struct question *question);

#endif
