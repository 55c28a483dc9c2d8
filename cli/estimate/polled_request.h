/* The request that is polled, as the command line describes it. */
#ifndef CLI_ESTIMATE_POLLED_REQUEST_H
#define CLI_ESTIMATE_POLLED_REQUEST_H

#include "runtime/runtime.h"

#include <ibid/option.h>

struct polled_request {
    char *origin; /* "SCHEME://HOST[:PORT]" */
    struct ibid_buffer text;
    struct message request; /* points into the text */
};

bool is_url(const char *word);

/* A GET, or a POST of `data`, which is the body or "@FILE". Each header is "Name: value". With no URL it asks
 * for / and has no origin. Free it even on failure. */
bool polled_request_make(struct polled_request *polled, const char *url, struct ibid_texts headers,
                         const char *data, struct ibid_error *error);
void polled_request_free(struct polled_request *polled);

#endif
