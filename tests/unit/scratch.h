/* A temporary folder for a test's files. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include "runtime/base/arena.h"

struct scratch {
    char *folder;
    struct arena paths;
};

struct scratch scratch_new(void);

/* Writes a file in the folder. Its path lasts until scratch_remove. */
const char *scratch_write(struct scratch *scratch, const char *name, struct ibid_span text);

/* Removes the folder with all that is in it. */
void scratch_remove(struct scratch *scratch);

#endif
