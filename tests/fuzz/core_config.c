/* A config file, with the options of every plugin that it names. */
#include "core_rig.h"

#include "config/config.h"

FUZZ_TARGET(config)
{
    const char *path = fuzz_write("fuzzed.yaml", input);
    struct ibid_error error = {0};
    struct config *config = config_read(path, &error);
    const bool accepted = config != NULL;

    REQUIRE(accepted || ibid_span_starts_with(ibid_span_of(error.text), path));
    config_release(config);
    return accepted;
}
