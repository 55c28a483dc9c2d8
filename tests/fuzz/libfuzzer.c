/* Hands libFuzzer's inputs to the target that FUZZ_TARGET in the environment names. */
#include "fuzz.h"

#include <err.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *chosen_target(void)
{
    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next)
        if (ibid_span_is(ibid_span_of(getenv("FUZZ_TARGET")), target->name))
            return target;
    errx(EXIT_FAILURE, "FUZZ_TARGET must name one of this program's targets");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;

    if (!target)
        target = chosen_target();
    fuzz_run(target, ibid_span(data, size));
    return 0;
}
