/* Runs each target on its seeds, and on the inputs named fault-* that once broke it. */
#include "fuzz.h"

#include <glob.h>
#include <ibid/file.h>
#include <stdio.h>
#include <stdlib.h>

static bool replay_file(const struct fuzz_target *target, const char *path)
{
    struct ibid_buffer input = {0};
    struct ibid_error error;

    fprintf(stderr, "%s\n", path);
    fuzz_insist(ibid_file_read(path, SIZE_MAX, &input, &error), &error);
    const bool passed = fuzz_run(target, ibid_buffer_span(&input)) ||
                        ibid_span_starts_with(ibid_span_of(strrchr(path, '/')), "/fault-");
    if (!passed)
        fprintf(stderr, "FAILED: that seed was not accepted\n");
    ibid_buffer_free(&input);
    return passed;
}

static bool replay(const struct fuzz_target *target)
{
    char *pattern = ibid_format("%s/*/%s/*", SEED_FOLDER, target->name);
    glob_t files = {0};
    bool passed = glob(pattern, 0, NULL, &files) == 0;

    if (!passed)
        fprintf(stderr, "FAILED: there is nothing at %s\n", pattern);
    for (size_t i = 0; i < files.gl_pathc; i++)
        passed &= replay_file(target, files.gl_pathv[i]);
    globfree(&files);
    free(pattern);
    return passed;
}

int main(void)
{
    bool passed = true;

    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next)
        passed &= replay(target);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
