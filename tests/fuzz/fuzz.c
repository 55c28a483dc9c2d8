#include "fuzz.h"

#include "scratch.h"

#include <err.h>
#include <stdlib.h>

#define SEPARATOR "\n%%\n"

const struct fuzz_target *fuzz_targets;

static struct scratch scratch;
static struct arena copies;

bool fuzz_run(const struct fuzz_target *target, struct ibid_span input)
{
    const bool accepted = target->run(fuzz_copy(input));

    arena_free(&copies);
    arena_free(&scratch.paths);
    return accepted;
}

void fuzz_fail(const char *file, unsigned line, const char *condition)
{
    warnx("%s:%u: %s", file, line, condition);
    abort();
}

void fuzz_insist(bool succeeded, const struct ibid_error *error)
{
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", error->text);
}

struct ibid_span fuzz_copy(struct ibid_span bytes)
{
    char *copy = arena_alloc(&copies, bytes.size);

    return ibid_span(bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size);
}

bool fuzz_piece(struct ibid_span *rest, struct ibid_span *piece)
{
    const bool any = rest->size > 0;
    const char *end = any ? memmem(rest->data, rest->size, SEPARATOR, strlen(SEPARATOR)) : NULL;

    *piece = fuzz_copy(end ? ibid_span_between(rest->data, end) : *rest);
    *rest = ibid_span_after(*rest, piece->size + (end ? strlen(SEPARATOR) : 0));
    return any;
}

static void remove_folder(void)
{
    scratch_remove(&scratch);
}

const char *fuzz_folder(void)
{
    if (!scratch.folder) {
        scratch = scratch_new();
        atexit(remove_folder);
    }
    return scratch.folder;
}

const char *fuzz_write(const char *name, struct ibid_span bytes)
{
    fuzz_folder();
    return scratch_write(&scratch, name, bytes);
}

unsigned fuzz_byte(struct ibid_span *rest)
{
    const unsigned byte = rest->size ? (unsigned char)rest->data[0] : 0;

    *rest = ibid_span_after(*rest, rest->size > 0);
    return byte;
}
