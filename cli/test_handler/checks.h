/* Runs a handler on one body at a time, as a node would, and finds which rules it breaks. A handler that
 * reads past the end of a body crashes here. */
#ifndef CLI_TEST_HANDLER_CHECKS_H
#define CLI_TEST_HANDLER_CHECKS_H

#include "codec/codec.h"

struct checker {
    /* Set these, and zero the rest. */
    const struct handler *handler;
    void (*see_violation)(void *context, const struct violation *violation);
    void *context;

    char *mapping; /* ends in a page that cannot be read */
    size_t room;   /* before that page */
};

struct check_result {
    bool taken;
    size_t records;
    size_t fields;
    uint64_t time; /* on the CPU */
};

/* No body may be larger than `largest`. Close it only if it opened. */
bool checker_open(struct checker *checker, size_t largest, struct ibid_error *error);
void checker_close(struct checker *checker);

/* Unless `held` is empty, it is a body that the handler has taken, and is compared with this one. */
struct check_result checker_run(const struct checker *checker, struct ibid_span body, struct ibid_span held);

#endif
