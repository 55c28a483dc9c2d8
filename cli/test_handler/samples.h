/* Checks a handler on each sample and its mutations, and prints what is found. */
#ifndef CLI_TEST_HANDLER_SAMPLES_H
#define CLI_TEST_HANDLER_SAMPLES_H

#include "codec/codec.h"

struct sample {
    const char *file;
    struct ibid_buffer body; /* not empty */
};

struct test_plan {
    struct sample *samples;
    size_t sample_count;
    uint64_t mutations; /* of each sample; 0 to go by its size */
    uint64_t seed;
    uint64_t timeout;        /* for one body */
    const char *save_folder; /* for the bodies that break a rule; may be NULL */
};

/* The handler runs in a child process, so that a crash or a hang can be reported too. False, with `error`
 * set, if it broke a rule, took no sample, or could not be tested. */
bool samples_test(const struct test_plan *plan, const struct handler *handler, struct ibid_error *error);

#endif
